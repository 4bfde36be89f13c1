"""Doctor on a Mac."""

import json

from support import enclave


def test_doctor_passes_with_default_settings():
    result = enclave("doctor", "--json")
    failed = [each for each in json.loads(result.stdout)["checks"] if each["status"] == "fail"]
    assert (failed, result.returncode) == ([], 0)
