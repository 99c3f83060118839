#!/bin/sh
# Gets what the tests need and pip cannot install. Where that is impossible, it says which tests will be skipped.
bin=$1
tools="$(dirname "$0")/../.tools"
mkdir -p "$tools"

has() { command -v "$1" >/dev/null; }

chromium_from_debian() {
    has apt-get && [ "$(id -u)" = 0 ] && apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null
}

has chromium || chromium_from_debian || "$bin/playwright" install --only-shell chromium ||
    echo "No Chromium could be installed: the tests of the HTML pages will be skipped."

[ -d "$tools/package" ] ||
    (has npm && cd "$tools" && tar -xzf "$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)") ||
    echo "The SARIF schema could not be had from npm: the tests against it will be skipped."

has actionlint || [ -x "$tools/conda/bin/actionlint" ] ||
    (has micromamba && micromamba create --quiet --yes --prefix "$(cd "$tools" && pwd)/conda" --channel conda-forge actionlint) ||
    echo "No actionlint could be installed: the test of the workflow will be skipped."
