"""Storing people's reviews, and keeping them on the tasks whatever else is stored."""

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import Review
from warehouse.writing import delete, insert

_COPY_TO_TASKS = """
    UPDATE store.tasks AS t SET
        review = r.review,
        review_reason = r.review_reason,
        reviewed_statement = r.reviewed_statement,
        problem_statement = if(
            t.reviewed_statement IS DISTINCT FROM r.reviewed_statement,
            r.problem_statement,
            t.problem_statement
        )
    FROM store.reviews AS r
    WHERE r.instance_id = t.instance_id AND t.instance_id IN (SELECT unnest(?::VARCHAR[]))
"""


def store_reviews(database: Database, reviews: list[Review], new_tasks: list[str]) -> None:
    """Store these reviews, and copy each task's last review into it if either is new.

    A cleared review stays as a row, so that work which began before it cannot bring the old back.
    """
    latest = {review.instance_id: review for review in reviews}
    delete(database, "reviews", "instance_id", list(latest))
    insert(database, "reviews", latest.values())
    delete(database, "upgraded", "instance_id", list(latest))
    if latest or new_tasks:
        database.execute(_COPY_TO_TASKS, [[*latest, *new_tasks]])
