# The deployments, for a Prefect server or a Prefect Cloud workspace of your own.
# worker.sh registers them. The flows come from the installed package, so no code is pulled.
name: bugquarry
prefect-version: "3.9"

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

definitions:
  common: &common
    work_pool:
      name: bugquarry
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

deployments:
  - <<: *common
    name: ingest
    entrypoint: flows.scheduled.ingest
    schedules:
      - cron: "10 * * * *"
  - <<: *common
    name: reproduce
    entrypoint: flows.scheduled.reproduce
    schedules:
      - cron: "*/10 * * * *"
  - <<: *common
    name: release
    entrypoint: flows.scheduled.release
    schedules:
      - cron: "0 0 * * *"
