"""Recognise curves that are no power law, even with a departure at each end."""

from dataclasses import replace

import numpy as np

from slopecheck.verify.stats.centres.limits import roughness
from slopecheck.verify.stats.curves.curve import Curve
from slopecheck.verify.stats.curves.model import Fit, law_design, residuals

# Chi-squares by which a feature must stand out, and by which another form must beat the power law.
CLEAR, DECISIVE = 25.0, 10.0
# The share of the range, at each end, that belongs to corrections, floors and cutoffs.
END_SHARE = 0.22
MAX_SCATTER = 0.05


def diagnose(curve: Curve, fit: Fit) -> str:
    """A clause that says why the curve is no power law, or "" if it may be one."""
    plain = fit
    if fit.scatter and len(curve.t) > 6:  # A fit of the wrong form takes its misfit for noise.
        scatter = min(fit.scatter, max(1.5 * roughness(curve.t, curve.m)[0], fit.scatter / 30))
        plain = replace(fit, variance=curve.variance + scatter**2)
    return _turning_point(curve, plain) or _exponential(curve, plain) or _break(curve, fit) or _scatter(curve, fit)


def _misfit(curve: Curve, fit: Fit) -> float:
    return float(np.sum((curve.m - fit.fitted) ** 2 / fit.variance))


def _turning_point(curve: Curve, fit: Fit) -> str:
    for sign, name in ((1, "peak"), (-1, "minimum")):
        m = sign * curve.m
        top = int(m.argmax())
        if END_SHARE < (curve.t[top] - curve.t[0]) / curve.span < 1 - END_SHARE:
            drop = (m[top] - m) ** 2 / (fit.variance + fit.variance[top])
            if min(drop[:top].max(), drop[top:].max()) > CLEAR:
                return f"it has a {name} inside the range, near x = {np.exp(curve.t[top]):.4g}"
    return ""


def _exponential(curve: Curve, fit: Fit) -> str:
    """log y is straight in x, and clearly not in log x."""
    if len(curve.t) < 5:
        return ""
    line = law_design(curve, None)[0]
    in_x = np.column_stack([np.exp(curve.t - curve.t[-1]), line[:, 1]])
    straight, exponential = (
        np.sum(residuals(each, curve.m, fit.variance) ** 2 / fit.variance) for each in (line, in_x)
    )
    if exponential < _misfit(curve, fit) + DECISIVE and straight > 4 * exponential + CLEAR:
        return "log y is a straight line in x, not in log x, so it is an exponential"
    return ""


def _break(curve: Curve, fit: Fit) -> str:
    """Two straight pieces that meet in the middle of the range fit decisively better than a law with smooth ends."""
    if len(curve.t) < 7:
        return ""
    root = np.sqrt(fit.variance)
    line = law_design(curve, None)[0]
    basis = np.linalg.qr(line / root[:, None])[0]
    breaks = curve.t[0] + curve.span * np.linspace(END_SHARE, 1 - END_SHARE, 81)
    hinges = np.maximum(curve.t - breaks[:, None], 0) / root
    hinges -= hinges @ basis @ basis.T
    bend = residuals(line, curve.m, fit.variance) / root
    gains = (hinges @ bend) ** 2 / np.maximum(np.sum(hinges**2, axis=1), 1e-300)
    left, misfit = max(bend @ bend - gains.max(), 0), _misfit(curve, fit)
    # Where the fit had to invent its noise, the break may show that there is far less of it.
    scale = min(1, 3 * left / (len(root) - 4) + 0.05) if fit.scatter else 1
    if gains.max() > CLEAR and misfit - left > DECISIVE * scale:
        return f"its slope breaks near x = {np.exp(breaks[gains.argmax()]):.4g}"
    return ""


def _scatter(curve: Curve, fit: Fit) -> str:
    typical = float(np.sqrt(np.median(curve.variance)))
    if curve.dof and fit.scatter > max(MAX_SCATTER, 3 * typical):
        return f"log y strays from the best law by {fit.scatter:.2g}, where its standard errors are {typical:.2g}"
    return ""
