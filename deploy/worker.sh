#!/bin/sh
# Registers the deployments with the server that PREFECT_API_URL names, then runs them here.
set -eu
cd "$(dirname "$0")"
: "${BUGQUARRY_HOME:?must name a folder, as each run starts in a temporary one}"
prefect work-pool create bugquarry --type process --overwrite
prefect --no-prompt deploy --all
exec prefect worker start --pool bugquarry
