# Gates each pull request, with the recipe and the policy of heaptrial.toml.
name: heaptrial

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false

      # Install here whatever the allocator's build needs.

      # Replace OWNER and SHA: the owner of the heaptrial repository, and one of its commits.
      - uses: OWNER/heaptrial/ci/github@SHA
        with:
          # HEAD is the pull request merged, and its first parent is what it was merged onto.
          against: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
          bisect: true
