# Save as .github/workflows/shakedown.yml. Set the repository variable SHAKEDOWN_WHEEL to the address
# of a wheel that you built, and for the campaign SHAKEDOWN_DEB (see docs/gate.md).
name: shakedown
on:
  push:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
permissions:
  contents: read
env:
  SHAKEDOWN_WHEEL: ${{ vars.SHAKEDOWN_WHEEL }}
  SHAKEDOWN_DEB: ${{ vars.SHAKEDOWN_DEB }}

jobs:
  gate:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    container: python:3.12
    steps:
      - uses: actions/checkout@v4
      - name: Install shakedown
        run: pip install "$SHAKEDOWN_WHEEL"
      # Build or install your own program here.
      - name: Gate
        run: >
          shakedown gate --html shakedown.html --junit shakedown.xml --sarif shakedown.sarif
          --markdown "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gate
          path: |
            shakedown.html
            shakedown.xml
            shakedown.sarif

  campaign:
    if: github.event_name == 'schedule' && vars.SHAKEDOWN_DEB != ''
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - name: Install shakedown
        run: |
          apt-get update && apt-get install -y curl
          curl -fsSL "$SHAKEDOWN_DEB" -o /tmp/shakedown.deb && apt-get install -y /tmp/shakedown.deb
      - uses: actions/cache/restore@v4
        with:
          path: campaign
          key: campaign-${{ github.run_id }}
          restore-keys: campaign-
      # Build your own fuzz targets here, and name them after `run`.
      - name: Fuzz
        run: >
          shakedown fuzz run --dir campaign --time 1h --html campaign.html
          --markdown "$GITHUB_STEP_SUMMARY"
      # The corpus is kept on a night with a find too.
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: campaign
          key: campaign-${{ github.run_id }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: campaign
          path: |
            campaign.html
            campaign/**/finds
