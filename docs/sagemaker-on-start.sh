#!/usr/bin/env bash
# A SageMaker lifecycle script, for a notebook instance ("Start notebook") or a JupyterLab space.
# It expects a clone of Pitwall in a folder named pitwall, at the top of the persistent volume.
set -euo pipefail

setup='
set -eu
cd "$1"
[ -d pitwall ] || { echo "Clone Pitwall into $1/pitwall, then restart."; exit 0; }
cd pitwall
[ -x .venv/bin/python ] || "$2" -m venv .venv
.venv/bin/python -m pip install --quiet --editable .
# Kernels are registered outside the volume, so each start has to do it again.
.venv/bin/python -m ipykernel install --user --name pitwall --display-name Pitwall
echo "The Pitwall kernel is ready."
'

# A lifecycle script that takes over five minutes fails, so the install goes on behind it.
if [ -d /home/ec2-user/SageMaker ]; then
    volume=/home/ec2-user/SageMaker
    nohup runuser -u ec2-user -- env HOME=/home/ec2-user bash -c "$setup" - "$volume" \
        /home/ec2-user/anaconda3/envs/python3/bin/python >"$volume/pitwall-setup.log" 2>&1 &
else
    nohup bash -c "$setup" - "$HOME" python3 >"$HOME/pitwall-setup.log" 2>&1 &
fi
