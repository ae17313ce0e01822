# The deployments, for a Prefect server or a Prefect Cloud workspace of your own.
# worker.sh registers them. The flows come from the installed package, so no code is pulled.
name: bugquarry
prefect-version: "3.9"

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

deployments:
  - name: ingest
    entrypoint: flows.scheduled.ingest
    work_pool: {name: bugquarry}
    schedules:
      - cron: "10 * * * *"
  - name: reproduce
    entrypoint: flows.scheduled.reproduce
    work_pool: {name: bugquarry}
    schedules:
      - cron: "*/10 * * * *"
  - name: recheck
    entrypoint: flows.scheduled.recheck
    work_pool: {name: bugquarry}
    schedules:
      - cron: "0 21 * * *"
  - name: release
    entrypoint: flows.scheduled.release
    work_pool: {name: bugquarry}
    schedules:
      - cron: "0 0 * * *"
