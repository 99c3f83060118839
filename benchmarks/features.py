"""`leakguard features` beside nullcheck and leakprobe, on the same pipelines, and how its time grows.

pip install nullcheck leakprobe
python benchmarks/features.py
"""

import inspect
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import leakprobe
import nullcheck
import pandas as pd
import polars as pl
from pipelines import CASES, hourly

from leakguard import audit_features

SCRIPT = """
import pandas as pd

def build(d):
    load = d["load"]
    lags = {f"lag_{n}": load.shift(n) for n in (1, 2, 24, 168)}
    return pd.DataFrame({**lags, "mean": load.rolling(24, center=%s).mean(), "trend": d["temp"].ewm(span=24).mean()})
"""


def timed(action, *arguments, **options):
    start = time.perf_counter()
    result = action(*arguments, **options)
    return result, time.perf_counter() - start


def for_peers(case):
    """The peers take pandas only, and cannot be told of labels, so both are handled for them here."""
    wants_polars = case.function.__annotations__.get("d") in (pl.DataFrame, pl.LazyFrame)
    exempt = [case.options.get("label"), "x" if case.options.get("known_future") == "x" else None]

    def function(raw):
        if wants_polars:
            frame = pl.from_pandas(raw)
            is_lazy = inspect.get_annotations(case.function)["d"] is pl.LazyFrame
            return case.function(frame.lazy() if is_lazy else frame).lazy().collect().to_pandas()
        result = case.function(raw)
        result = result[0] if isinstance(result, tuple) else result
        return pd.DataFrame(result).drop(columns=exempt, errors="ignore")

    return function


def by_leakguard(case, table):
    return {"leak": True, "clean": False}.get(audit_features(case.function, table, **case.options).verdict)


def by_nullcheck(case, table):
    function = for_peers(case)
    made = [name for name in function(table.copy()) if name not in table or name in case.leaks]
    numbers = table.set_index(pd.DatetimeIndex(table.time).rename(None)) if table.time.is_unique else table

    def features(raw):
        """It wants times as the index, and numbers only."""
        result = function(raw.reset_index(drop=True)).filter(made).select_dtypes(["number", "bool"])
        return result.set_axis(raw.index) if result.index.equals(pd.RangeIndex(len(raw))) else result

    found = nullcheck.check(features, numbers)
    if found.status == nullcheck.NOT_ASSESSED and found.reason.startswith("External"):
        return False  # it compared every prefix, and distrusts only the closures above
    return {nullcheck.DIVERGENCE: True, nullcheck.NO_DIVERGENCE: False}.get(found.status)


def by_leakprobe(case, table):
    function = for_peers(case)
    declared = {str(name): ["table"] for name in function(table.copy())}
    report = leakprobe.check(
        lambda sources: function(sources["table"].copy()),
        {"table": table},
        {"table": "time"},
        declared,
        cutoff=table.time.quantile(0.6),
    )
    return not report.clean


def compare():
    tools = {"leakguard": by_leakguard, "nullcheck": by_nullcheck, "leakprobe": by_leakprobe}
    answers, seconds = defaultdict(dict), defaultdict(dict)
    for case in CASES:
        for tool, judge in tools.items():
            try:
                answers[tool][case.name], seconds[tool][case.name] = timed(judge, case, case.table())
            except Exception:
                answers[tool][case.name] = None
    shared = [c for c in CASES if not {"target", "known_future"} & c.options.keys()]
    shared = [c for c in shared if all(answers[tool][c.name] is not None for tool in tools)]
    for title, cases in (
        ("all pipelines", CASES),
        ("those that all three decide, with no option that a peer lacks", shared),
    ):
        print(f"\n{title}: {sum(bool(c.leaks) for c in cases)} leaking, {sum(not c.leaks for c in cases)} honest")
        print(f"{'':12}{'missed':>8}{'false alarms':>14}{'no verdict':>12}")
        for tool in tools:
            count = Counter((bool(case.leaks), answers[tool][case.name]) for case in cases)
            print(f"{tool:12}{count[True, False]:8}{count[False, True]:14}{count[True, None] + count[False, None]:12}")
    print("\ntime from Python on the latter, as a share of the peer's")
    for peer in ("nullcheck", "leakprobe"):
        ours, theirs = (pd.Series(seconds[tool])[[case.name for case in shared]] for tool in ("leakguard", peer))
        shares = ours / theirs
        print(f"{peer:12}total {ours.sum() / theirs.sum():.2f}, median {shares.median():.2f}, worst {shares.max():.2f}")


def one_pipeline():
    print("\none pipeline of six features, as a share of nullcheck's time")
    for rows in (2_000, 20_000, 200_000):
        for centred in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                table = hourly(rows)[["time", "load", "temp"]]
                table.to_csv(Path(folder, "data.csv"), index=False)
                Path(folder, "build.py").write_text(SCRIPT % centred)
                commands = ("leakguard features --time time", "nullcheck check")
                runs = [[sys.executable, "-m", *c.split(), "build.py:build", "--data", "data.csv"] for c in commands]
                (ours, our_time), (theirs, their_time) = (
                    timed(subprocess.run, run, cwd=folder, capture_output=True) for run in runs
                )
            assert ours.returncode == theirs.returncode == centred, (ours, theirs)
            exec(SCRIPT % centred, names := {"__name__": "build"})
            share = (
                timed(audit_features, names["build"], table, time="time")[1]
                / timed(nullcheck.check, names["build"], table.set_index("time"))[1]
            )
            kind = "leaking" if centred else "honest"
            print(f"{rows:>8,} rows, {kind:8}command {our_time / their_time:.2f}, Python {share:.2f}")


def growth():
    def seconds(rows, columns):
        table = pd.DataFrame({f"load_{n}": hourly(rows, n).load for n in range(columns)})
        return min(timed(audit_features, lambda d: d.rolling(24).mean().add_prefix("mean_"), table)[1] for _ in "ab")

    small = seconds(20_000, 10)
    print(f"\nten times the rows: {seconds(200_000, 10) / small:.1f} times the time")
    print(f"ten times the columns: {seconds(20_000, 100) / small:.1f} times the time")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compare()
    one_pipeline()
    growth()
