# Save as .gitlab-ci.yml
default:
  image: rust:latest
  cache:
    key: statelift
    paths: [.tools/]
  before_script:
    - apt-get update && apt-get install -y spin
    - cargo install --locked --root .tools --git "$STATELIFT_GIT" statelift
    - export PATH="$PWD/.tools/bin:$PATH"

check:
  parallel: 2
  script:
    - statelift check specs/ --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --timeout 10m --junit check.xml --picture counterexamples/
  artifacts:
    when: always
    paths: [counterexamples/]
    reports:
      junit: check.xml

spin:
  script:
    - statelift promela specs/ -o models/
    - statelift check specs/ --with spin --timeout 10m --junit spin.xml
  artifacts:
    when: always
    paths: [models/]
    reports:
      junit: spin.xml

snapshots:
  script:
    - statelift snapshot specs/ --check --junit snapshots.xml --markdown changes.md
  artifacts:
    when: always
    paths: [changes.md]
    reports:
      junit: snapshots.xml
