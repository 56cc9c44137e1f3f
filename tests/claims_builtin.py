"""The project's own claims, through its pytest plugin: all but the slow ones, at their defaults."""

from slopecheck.verify.loading.targets import select_claims

claims = select_claims([], "quick")
