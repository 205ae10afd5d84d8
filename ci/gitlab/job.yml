# Gates each merge request, with the recipe and the policy of heaptrial.toml.
heaptrial:
  image: python:3.12-bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # What pip installs. Replace HOST, OWNER and SHA, or name a wheel or a folder. A fork's
    # pipeline lacks the project's CI variables, so it is set here.
    HEAPTRIAL_SOURCE: git+https://HOST/OWNER/heaptrial@SHA
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
  before_script:
    # Install here whatever the allocator's build needs.
    - pip install --quiet "$HEAPTRIAL_SOURCE"
  script:
    # Merged results and merge trains build on the target's commit. In a plain merge request
    # pipeline that variable is empty, and the branch builds on the base of its diff.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - heaptrial gate --against "$base" --bisect --out heaptrial-gate
  # To let "undecided" through with a warning:
  # allow_failure:
  #   exit_codes: 3
  artifacts:
    when: always
    expose_as: heaptrial
    paths:
      - heaptrial-gate/
    reports:
      junit: heaptrial-gate/gate.xml
