"""GitHub's GraphQL API: repositories, and pull requests paired with their issues."""
