# Include this in .gitlab-ci.yml, add a nightly pipeline schedule, and set the CI/CD variable
# SHAKEDOWN_DEB to the address of a package that you built (see docs/gate.md).
.shakedown:
  image: debian:12
  before_script:
    - apt-get update && apt-get install -y curl
    - curl -fsSL "$SHAKEDOWN_DEB" -o /tmp/shakedown.deb && apt-get install -y /tmp/shakedown.deb
    # Build or install your own program here.

gate:
  extends: .shakedown
  # For branches and tags, like a job without rules. If your project has merge request pipelines,
  # remove the second condition; otherwise it keeps them from being made of this job alone.
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule" && $CI_PIPELINE_SOURCE != "merge_request_event"
  script:
    - shakedown gate --html shakedown.html --junit shakedown.xml
  artifacts:
    when: always
    paths: [shakedown.html]
    reports:
      junit: shakedown.xml

campaign:
  extends: .shakedown
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  timeout: 2h
  script:
    # Name your own fuzz targets after `run`.
    - shakedown fuzz run --dir campaign --time 1h --html campaign.html --junit campaign.xml
  cache:
    key: shakedown-campaign
    paths: [campaign]
    when: always # the corpus is kept on a night with a find too
  artifacts:
    when: always
    paths: [campaign.html, "campaign/**/finds"]
    reports:
      junit: campaign.xml
