#!/bin/sh
# Fetches the models, and runs each kind of work once, so that its kernels are compiled and its bytecode written.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

kinemime play wave --library starter -o wave.score.json
kinemime convert wave.score.json -o wave.pose.csv -o wave.bvh
kinemime demo -o demo
video=demo/performer/macarena.mp4
kinemime convert "$video" --hands --library starter -o take.npz -o take.gif --report
kinemime convert wave.bvh --robot avatar -o avatar.joints.csv
kinemime convert avatar.joints.csv --robot adonis-biped --simulate -o biped.npz
mkdir -p gestures/hello
cp wave.pose.csv gestures/hello
kinemime learn gestures wave.bvh -o lab.kmlib
kinemime recognize wave.bvh --library starter
kinemime live --source "$video" --no-view
python -c 'import kinemime.service.server, kinemime.service.streams.worker_stream, uvicorn.protocols.http.auto'
