# Include this in .gitlab-ci.yml, and set the CI/CD variable SHAKEDOWN_WHEEL to the address of a wheel
# that you built. For the campaign, add a nightly schedule and SHAKEDOWN_DEB (see docs/gate.md).
gate:
  image: python:3.12
  before_script:
    - pip install "$SHAKEDOWN_WHEEL"
    # Build or install your own program here.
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
  image: debian:12
  before_script:
    - apt-get update && apt-get install -y curl
    - curl -fsSL "$SHAKEDOWN_DEB" -o /tmp/shakedown.deb && apt-get install -y /tmp/shakedown.deb
    # Build your own fuzz targets here.
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $SHAKEDOWN_DEB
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
