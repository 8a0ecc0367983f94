"""The report of a folder of results: one page that works offline, with each figure also as PDF and CSV."""

from cachebench.reporting.report import write_report

__all__ = ["write_report"]
