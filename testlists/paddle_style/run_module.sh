#!/usr/bin/env bash
# A launcher in the manner of Paddle's: the macro names the test, and the script runs its module.
set -eu
echo "$TEST_TARGET_NAME has ports from $PADDLE_DIST_UT_PORT, and $TEST_TIMEOUT s"
python "$TEST_TARGET_NAME.py" -v
