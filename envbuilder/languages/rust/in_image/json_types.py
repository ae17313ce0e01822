"""The records that the driver exchanges with the host, as JSON. Images have no Pydantic."""

from typing import Any

TestSpecJson = dict[str, Any]
"""An `envbuilder.runner.spec.TestSpec`."""
TestResultJson = dict[str, Any]
"""An `envbuilder.runner.report.TestResult`."""
TestReportJson = dict[str, Any]
"""The driver's part of an `envbuilder.runner.report.TestReport`."""
