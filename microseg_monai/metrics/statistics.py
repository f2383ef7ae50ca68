"""Intervals and paired tests. The patient is the unit, since one patient's scans are not independent."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

PerPatient: TypeAlias = Mapping[str, Sequence[float]]  # each patient's cases' scores

RESAMPLES = 10_000


def by_patient(scores: Sequence[tuple[str, float]]) -> PerPatient:
    grouped = defaultdict(list)
    for patient, score in scores:
        grouped[patient].append(score)
    return dict(sorted(grouped.items()))


def bootstrap_interval(scores: PerPatient) -> tuple[float, float] | tuple[None, None]:
    """The 95% percentile interval of the mean over cases, resampling whole patients with a fixed seed."""
    if len(scores) < 2:
        return None, None
    sums, counts = np.array([(sum(cases), len(cases)) for cases in scores.values()]).T
    drawn = np.random.default_rng(0).integers(len(scores), size=(RESAMPLES, len(scores)))
    low, high = np.percentile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [2.5, 97.5])
    return float(low), float(high)


def paired_tests(first: PerPatient, second: PerPatient) -> dict[str, Any]:
    """Two-sided, on the means of the patients that both have. Cohen's d is the differences' mean over their SD."""
    differences = np.array([np.mean(first[name]) - np.mean(second[name]) for name in first if name in second])
    found = {"patients": len(differences), "difference": float(differences.mean()) if len(differences) else None}
    if len(differences) < 2 or not np.ptp(differences):
        return found | dict.fromkeys(("t", "t_test_p", "wilcoxon_p", "cohens_d"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about few patients, whose number stands beside the result
        t_test, wilcoxon = stats.ttest_1samp(differences, 0), stats.wilcoxon(differences)
    return found | {
        "t": float(t_test.statistic),
        "t_test_p": float(t_test.pvalue),
        "wilcoxon_p": float(wilcoxon.pvalue),
        "cohens_d": float(differences.mean() / differences.std(ddof=1)),
    }
