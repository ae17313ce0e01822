#!/bin/sh
# Usage: get-uv.sh PYTHON FOLDER. Leaves uv at FOLDER/bin/uv, and changes nothing outside FOLDER.
set -eu
export PIP_ROOT_USER_ACTION=ignore
python=$1 folder=$2 wanted='uv>=0.13,<0.14'

if "$python" -m pip --version >/dev/null 2>&1; then
    "$python" -m pip install --quiet --disable-pip-version-check --upgrade --target "$folder" "$wanted"
elif "$python" -m venv "$folder" >/dev/null 2>&1; then
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$wanted"
elif command -v uv >/dev/null; then
    mkdir -p "$folder/bin" && ln -sf "$(command -v uv)" "$folder/bin/uv"
elif command -v apt-get >/dev/null; then
    # Debian and Ubuntu ship Python without pip. Its wheel runs as it is, with no installing.
    mkdir -p "$folder/apt/lists/partial" && cd "$folder/apt"
    apt="apt-get -qq -o Dir::State::lists=$PWD/lists -o Dir::Cache=$PWD -o APT::Sandbox::User=root"
    $apt update || true
    $apt download python3-pip-whl && dpkg -x python3-pip-whl*.deb .
    "$python" usr/share/python-wheels/pip-*.whl/pip install --quiet --upgrade --target .. "$wanted"
    cd .. && rm -rf apt
else
    echo "$python has no pip. Install pip or uv, then run make again." >&2
    exit 1
fi
