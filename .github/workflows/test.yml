name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # The sandbox prefers programs on PATH, and the runner's change from week to week.
      - name: Leave the sandbox to its pinned programs
        run: type -ap kubectl helm kustomize | xargs sudo rm -f
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: docker build -f deploy/Dockerfile -t trimtab .
      - name: Run it as a restricted pod would
        run: |
          restricted=(docker run --rm -i --read-only --cap-drop ALL --security-opt no-new-privileges --network none)
          "${restricted[@]}" trimtab check - < deploy/examples/kafka-consumer.yaml
          "${restricted[@]}" --entrypoint python trimtab -c '
          import importlib.metadata, trimtab.service, trimtab_scaler.nodes.decide
          for provider in importlib.metadata.entry_points(group="trimtab.providers"):
              provider.load()'
