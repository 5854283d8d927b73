name: Self-tests in 3D Slicer

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - name: Install Slicer's stable release
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin libsm6
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location "https://download.slicer.org/download?os=linux&stability=release" |
            tar --extract --gzip --strip-components 1 --directory "$RUNNER_TEMP/slicer"
      - name: Install what Slicer does not bundle
        run: |
          "$RUNNER_TEMP/slicer/bin/PythonSlicer" -m pip install onnxruntime safetensors filelock
      - name: Open each panel and run its self-test
        run: >
          xvfb-run -a "$RUNNER_TEMP/slicer/Slicer" --no-splash --testing
          --additional-module-paths "$PWD/LungNoduleSeg" "$PWD/OpticNerveSeg" "$PWD/CTSuperRes"
          --python-script "$PWD/Testing/application/self_tests.py"
