"""Feature pipelines whose leaks are known by construction. The tests and `features.py` both run them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import ndimage, signal
from sklearn.decomposition import PCA
from sklearn.preprocessing import LabelEncoder, StandardScaler


def hourly(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    hour = np.arange(rows)
    load = 100 + 20 * np.sin(hour * 2 * np.pi / 24) + signal.lfilter([3], [1, -0.9], random.standard_normal(rows))
    homes = load * random.uniform(0.3, 0.7, rows)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-01-01", periods=rows, freq="h"),
            "load": load,
            "homes": homes.round(2),
            "firms": (load - homes).round(2),
            "temp": 10 + signal.lfilter([1], [1, -0.97], random.standard_normal(rows)),
            "visits": random.poisson(30, rows),
            "sky": random.choice(["clear", "cloud", "rain"], rows),
            "holiday": np.repeat(random.random(rows // 24 + 1) < 0.1, 24)[:rows].astype(int),
        }
    )


def _spoiled(column, value, length=1):
    def table(rows=2000, seed=0):
        frame = hourly(rows, seed)
        row = np.random.default_rng(seed).integers(100, rows - 100)
        frame.loc[row : row + length - 1, column] = value
        return frame

    return table


def outage(rows=2000, seed=0):
    row = np.random.default_rng(seed).integers(100, rows - 100)
    return hourly(rows, seed).drop(range(row, row + 3)).reset_index(drop=True)


def dip(rows=2000, seed=0):
    """One value just below all the others."""
    frame = _spoiled("load", np.nan)(rows, seed)
    return frame.assign(load=(frame.load - frame.load.min() + 61).fillna(60))


def jump(rows=2000, seed=0):
    frame = hourly(rows, seed)
    return frame.assign(load=frame.load + 80 * (frame.index > np.random.default_rng(seed).integers(100, rows - 100)))


def holey(rows=2000, seed=0):
    frame = hourly(rows, seed)
    random = np.random.default_rng(seed)
    return frame.assign(**{name: frame[name].mask(random.random(rows) < 0.02) for name in ("load", "temp", "sky")})


def events(rows=2000, seed=0):
    seconds = np.random.default_rng(seed).integers(0, 9000, rows) * (np.arange(rows) % 7 > 0)
    return hourly(rows, seed).assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds.cumsum(), "s"))


def calendar(rows=2000, seed=0):
    frame = hourly(rows, seed)
    parts = {part: getattr(frame.time.dt, part) for part in ("year", "month", "day", "hour")}
    return frame.assign(date=frame.time.dt.strftime("%d/%m/%Y"), **parts)


def stacked(rows=2000, seed=0):
    """Three sites, one after another. One opens late and one closes early."""
    spans = {"north": slice(None), "east": slice(rows // 9, None), "west": slice(None, rows // 4)}
    sites = [
        hourly(rows // 3, seed + number)[span].assign(site=site, area=40.5 * (number + 1))
        for number, (site, span) in enumerate(spans.items())
    ]
    return pd.concat(sites, ignore_index=True)


def interleaved(rows=2000, seed=0):
    return stacked(rows, seed).sort_values("time", kind="stable", ignore_index=True)


one_gap, long_gap = _spoiled("load", np.nan), _spoiled("load", np.nan, 5)
text_gap, sentinel, spike = _spoiled("sky", None), _spoiled("temp", -999), _spoiled("load", 900)
one_zero, storm, stuck = _spoiled("visits", 0), _spoiled("sky", "storm"), _spoiled("load", 100.0, 5)


class Case(NamedTuple):
    name: str
    function: Callable
    table: Callable
    leaks: dict  # each leaking column, with its lookahead where that is one number
    options: dict


CASES = []
ANY = ...


def case(name, function, leaks=None, table=hourly, **options):
    grouped = {"group": "site"} if table in (stacked, interleaved) else {}
    CASES.append(Case(name, function, table, leaks or {}, {"time": "time", **grouped, **options}))


def column(name, feature, ahead=None, table=hourly, **options):
    """One feature, `x`, beside honest ones that must not be blamed."""

    def function(d):
        loads = d.groupby("site").load if "site" in d else d.load
        return d.assign(lag=loads.shift(24), change=loads.shift(24) - loads.shift(25), x=feature(d))

    if "target" in options:
        whole = function
        function = lambda d: whole(d).drop(columns=["homes", "firms"])  # noqa: E731
    case(name, function, {} if ahead is None else {"x": ahead}, table, **options)


def in_polars(name, expression, ahead=None, table=hourly, **options):
    def function(d: pl.DataFrame):
        return d.with_columns(warm=pl.col("temp") > 10, x=expression)

    case(f"polars: {name}", function, {} if ahead is None else {"x": ahead}, table, **options)


def _days(d):
    return d.time.dt.floor("D")


def _daily(d, **where):
    return d.set_index("time").load.resample("D", **where).mean()


def _joined(d, coarse, direction="backward"):
    return pd.merge_asof(d[["time"]], coarse.rename("x").reset_index(), direction=direction).x.to_numpy()


def _fft_mean(values, dtype="float64"):
    return signal.fftconvolve(values.to_numpy(dtype), np.full(24, 1 / 24, dtype))[: len(values)]


def _despiked(d, window):
    return d.load.mask(d.load > 500, window.median())


def _smoothed(values):
    return values.ewm(span=4).mean()


def _finite(values):
    return values.replace(np.inf, np.nan)


def _ends_month(d):
    return d.time.dt.is_month_end & (d.time.dt.hour == 23)


def _codes_by(d, statistic):
    return d.sky.map(d.groupby("sky").load.agg(statistic).rank(method="first") - 1)


def _rebuilt_time(d):
    return d.assign(at=pd.to_datetime(d[["year", "month", "day", "hour"]])).sort_values("at").load.shift(1)


def _in_place(shift):
    def function(d):
        d["x"] = d["load"].shift(shift)
        d["load"] = np.log(d["load"])
        d.drop(columns="temp", inplace=True)
        d.set_index("time", inplace=True)
        return d

    return function


def _needs_rows(shift):
    def function(d):
        if len(d) < 300:
            raise ValueError("too short")
        return d.load.rolling(24).mean().pipe(shift)

    return function


# Leaks that span every cut.
column("next value", lambda d: d.load.shift(-1), 1)
column("next day", lambda d: d.load.shift(-24), 24)
column("forward difference", lambda d: d.load.diff(-3), 3)
column("next value, zero-filled", lambda d: d.visits.shift(-1).fillna(0), 1)
column("will rise", lambda d: d.load.shift(-2) > d.load, 2)
column("will be extreme", lambda d: d.load.shift(-1) > 200, 1)
column("roll wraps the last row to the first", lambda d: np.roll(d.load, 1), ANY)
column("centred mean", lambda d: d.load.rolling(5, center=True).mean(), 2)
column("centred median", lambda d: d.load.rolling(7, center=True, min_periods=1).median(), 3)
column("centred maximum", lambda d: d.load.rolling(49, center=True, min_periods=1).max(), 24)
column("reversed sum", lambda d: d.load[::-1].cumsum()[::-1], ANY)
column("faint", lambda d: d.load + 1e-9 * d.temp.shift(-1).fillna(0), 1)
column("faint under an FFT", lambda d: _fft_mean(d.load) + 1e-7 * d.temp.shift(-2).fillna(0), 2)
column("tiny units", lambda d: 1e-15 * d.load.shift(-1).fillna(0), 1)
column("large offset", lambda d: 1e9 + d.load.shift(-1).fillna(0), 1)
column("gradient", lambda d: np.gradient(d.load), 1)
column("Savitzky-Golay", lambda d: signal.savgol_filter(d.load, 9, 2), ANY)
column("filtfilt", lambda d: signal.filtfilt(*signal.butter(2, 0.2), d.load), ANY)
column("Gaussian filter", lambda d: ndimage.gaussian_filter1d(d.load, 2), 8)
column("same-size convolution", lambda d: np.convolve(d.load, np.ones(7) / 7, "same"), 3)
column("FFT low-pass", lambda d: np.fft.irfft(np.fft.rfft(d.load)[: len(d) // 8 + 1], len(d)), ANY)
column("detrended", lambda d: signal.detrend(d.load), ANY)
column("z-score", lambda d: (d.load - d.load.mean()) / d.load.std(), ANY)
column("share of the maximum", lambda d: d.load / d.load.max(), ANY)
column("above the minimum", lambda d: d.temp - d.temp.min(), ANY)
column("above the median", lambda d: d.load > d.load.median(), ANY)
column("rank", lambda d: d.load.rank(pct=True), ANY)
column("quantile bins", lambda d: pd.qcut(d.load, 4, labels=list("abcd")), ANY)
column("winsorised", lambda d: d.load.clip(upper=d.load.quantile(0.99)), ANY)
column("fitted scaler", lambda d: StandardScaler().fit_transform(d[["temp"]])[:, 0], ANY)
column("principal component", lambda d: PCA(1).fit_transform(d[["load", "temp"]])[:, 0], ANY)
column("mean of the hour", lambda d: d.groupby(d.time.dt.hour).load.transform("mean"), ANY)
column("target encoding", lambda d: d.groupby("sky").load.transform("mean"), ANY)
column("frequency encoding", lambda d: d.sky.map(d.sky.value_counts()), ANY)
column("categories ranked by the target", lambda d: _codes_by(d, "mean"), ANY)
column("categories ranked by count", lambda d: _codes_by(d, "size"), ANY)
column("dense rank", lambda d: d.load.rank(method="dense"), ANY)
column("next text", lambda d: d.sky.shift(-1), 1)
column("next category", lambda d: d.sky.astype("category").shift(-3), 3)
column("next holiday, undeclared", lambda d: d.holiday.shift(-24), 24)
column("share of the length", lambda d: np.arange(len(d)) / len(d), ANY)
column("time left", lambda d: (d.time.max() - d.time).dt.total_seconds(), ANY)
column("end is near", lambda d: d.time.max() - d.time < pd.Timedelta(hours=30), ANY)
column("time to the next event", lambda d: d.time.shift(-1) - d.time, ANY, events)
column("same-day mean", lambda d: d.groupby(_days(d)).load.transform("mean"), 23)
column("same-month maximum", lambda d: d.groupby(d.time.dt.month).load.transform("max"), ANY)
column("bars joined by opening time", lambda d: _joined(d, _daily(d)), 23)
column("forward join", lambda d: _joined(d, d.set_index("time").temp[::6], "forward"), 5)
column("nearest join", lambda d: _joined(d, d.set_index("time").temp[::6], "nearest"), 2)

# Leaks at few rows.
column("backfill at one gap", lambda d: d.load.bfill(), 1, one_gap)
column("backfill at a long gap", lambda d: d.load.bfill(), 5, long_gap)
column("limited backfill", lambda d: d.load.bfill(limit=1), 1, long_gap)
column("backfill after a limited forward fill", lambda d: d.load.ffill(limit=3).bfill(), 2, long_gap)
column("interpolation at one gap", lambda d: d.load.interpolate(), 1, one_gap)
column("lag of an interpolation", lambda d: d.load.interpolate().shift(2), 3, long_gap)
column("mean of an interpolation", lambda d: d.load.interpolate().rolling(24).mean(), 1, one_gap)
column("gap filled with the mean", lambda d: d.load.fillna(d.load.mean()), ANY, one_gap)
column("backfilled text", lambda d: d.sky.bfill(), 1, text_gap)
column("gap ahead", lambda d: d.load.isna().shift(-1, fill_value=False), 1, one_gap)
column("backfilled warm-up", lambda d: d.load.rolling(24).mean().bfill(), 23)
column("backfilled first row", lambda d: d.load.diff().bfill(), 1)
column("warm-up partly backfilled", lambda d: d.load.rolling(100).mean().bfill(limit=2), 2)
column("warm-up filled with the mean", lambda d: d.load.shift(1).fillna(d.load.mean()), ANY)
column("scaled by the first week", lambda d: d.load / d.load[:168].mean(), 167)
column("sentinel interpolated", lambda d: d.temp.replace(-999, np.nan).interpolate().ewm(span=5).mean(), 1, sentinel)
column("zero backfilled", lambda d: (d.load / d.visits.replace(0, np.nan)).bfill().cumsum(), 1, one_zero)
column("spike mended from both sides", lambda d: _despiked(d, d.load.rolling(3, center=True)), 1, spike)
column("bad reading interpolated", lambda d: d.load.mask(d.sky == "storm").interpolate().cumsum(), 1, storm)
column("storm ahead", lambda d: d.sky.shift(-1) == "storm", 1, storm)
column("one row a week", lambda d: d.load.mask(d.index % 168 == 77, d.load.shift(-1)), 1)
column("one row", lambda d: d.load.mask(d.index == 777, d.load.shift(-3)), 3)
column("day's mean an hour early", lambda d: _joined(d, _daily(d).shift(22, freq="h")), 1)
column("lowest value interpolated", lambda d: _smoothed(d.load.mask(d.load < 60.5).interpolate()), 1, dip)
column("infinite change backfilled", lambda d: _smoothed(_finite(d.visits.pct_change().fillna(0)).bfill()), 1, one_zero)
column("last hour of a month", lambda d: _smoothed(d.load.mask(_ends_month(d), d.load.shift(-1))), 1)
column("stuck reading interpolated", lambda d: _smoothed(d.load.mask(d.load.diff() == 0).interpolate()), 4, stuck)
column("zero before a jump", lambda d: _smoothed(d.load.mask(d.load.diff(-1) < -60, 0)), 1, jump)
column("one week of leads", lambda d: _smoothed(d.load.mask(d.index // 250 == 3, d.load.shift(-1))), 1)
column("outage ahead", lambda d: d.time.diff(-1) < pd.Timedelta(hours=-1), 1, outage)
case("outage interpolated", lambda d: d.set_index("time")[["load"]].asfreq("h").interpolate(), {"load": 1}, outage)
case("outliers dropped", lambda d: d[d.load < d.load.quantile(0.99)], {None: ANY})

# Honest features, some of them much like the above.
column("lag", lambda d: d.load.shift(1))
column("trailing statistics", lambda d: d.load.rolling(24).std() + d.load.rolling(5).median())
column("trailing skew", lambda d: d.load.rolling(24).skew() + d.visits.rolling(48).kurt())
column("trailing window by time", lambda d: d.rolling("6h", on="time").load.mean(), None, events)
column("expanding z-score", lambda d: (d.load - d.load.expanding().mean()) / d.load.expanding().std())
column("exponential mean", lambda d: d.load.ewm(span=24).mean(), None, holey)
column("running rank", lambda d: d.load.expanding().rank(pct=True))
column("centred, then shifted back", lambda d: d.load.rolling(5, center=True).mean().shift(2))
column("forward fill", lambda d: d.load.ffill().fillna(0), None, holey)
column("forward-filled text", lambda d: d.sky.ffill().str.upper(), None, holey)
column("backfill with no gap", lambda d: d.load.bfill())
column("one-sided filter", lambda d: signal.lfilter(*signal.butter(2, 0.2), d.load))
column("FFT convolution", lambda d: _fft_mean(d.load))
column("FFT convolution in float32", lambda d: _fft_mean(d.load, "float32"))
column("FFT in float32, widened", lambda d: d.load - _fft_mean(d.load, "float32") / 3.0)
column("FFT of counts", lambda d: _fft_mean(d.holiday))
column("FFT residual at a high level", lambda d: d.load + 1e7 - _fft_mean(d.load + 1e7))
column("matrix product", lambda d: d[["load", "temp", "visits"]].to_numpy("float32") @ np.float32([0.3, 0.1, 0.7]))
column("mean that cancels", lambda d: (d.load - d.load.mean()).diff())
column("today so far", lambda d: d.groupby(_days(d)).load.cummax())
column("yesterday's mean", lambda d: _days(d).map(_daily(d).shift(1)))
column("bars joined by closing time", lambda d: _joined(d, _daily(d, label="right")))
column("backward join", lambda d: _joined(d, d.set_index("time").temp[::6]))
column("yesterday by date text", lambda d: d.date.map(d.groupby("date", sort=False).load.sum().shift()), None, calendar)
column("last month by number", lambda d: d.month.map(d.groupby("month").load.mean().shift()), None, calendar)
column("sorted by a rebuilt time", _rebuilt_time, None, calendar)
column("expanding target encoding", lambda d: d.groupby("sky").load.transform(lambda s: s.shift().expanding().mean()))
column("spike mended from the past", lambda d: _despiked(d, d.load.shift().rolling(3)), None, spike)
column("fixed bins", lambda d: pd.cut(d.load, [0, 90, 110, np.inf]))
column("category", lambda d: d.sky.astype("category"), None, storm)
column("category codes", lambda d: d.sky.astype("category").cat.codes, None, holey)
column("label encoder", lambda d: LabelEncoder().fit_transform(d.sky), None, storm)
column("rounding by length", lambda d: (d.load.astype("float32") / len(d) * len(d)).astype(float))
column("list of lags", lambda d: np.c_[d.visits, d.visits.shift(1, fill_value=0)].tolist())
column("calendar", lambda d: np.sin(2 * np.pi * d.time.dt.hour / 24))
column("weekend tomorrow", lambda d: d.time.dt.dayofweek.shift(-24) >= 5)
column("row number", lambda d: np.arange(len(d)))
column("time since the last event", lambda d: d.time.diff(), None, events)
column("added noise", lambda d: d.load + np.random.normal(size=(2, len(d)))[1])
column("nothing until long enough", lambda d: d.load.rolling(3).mean() if len(d) > 50 else np.nan)
column("window capped by length", lambda d: d.load.rolling(min(24, len(d))).mean())
column("holiday tomorrow", lambda d: d.holiday.shift(-24), known_future="holiday")
column("forecast of the day", lambda d: d.groupby(_days(d)).temp.transform("max") + d.load, known_future="temp")
column("declared in the result", lambda d: d.temp.shift(-1), known_future="x")
column("known and unknown mixed", lambda d: d.temp.shift(-5) * d.load.shift(-1), 1, known_future="temp")
column("known, with a backfill", lambda d: d.temp.shift(-5) + d.load.bfill(), 1, one_gap, known_future="temp")
case("one-hot", lambda d: pd.get_dummies(d, columns=["sky"]), table=storm)
case("outage forward-filled", lambda d: d.set_index("time")[["load"]].asfreq("h").ffill(), table=outage)
case("closed daily bars", lambda d: _daily(d, label="right"))
case("fixed filter", lambda d: d[d.load > 90].assign(x=lambda kept: kept.load.shift(1)))

# The same feature as a lag and as a lead, in results of many shapes.
for word, by in (("lag", 2), ("lead", -2)):
    found = {"x": 2} if by < 0 else {}

    def made(d, by=by):
        return d.assign(x=d.load.shift(by), mean=d.temp.rolling(24).mean())

    def labelled(d, made=made):
        return made(d).assign(y=d.load.shift(-6)).dropna()

    def by_site(d, by=by):
        return d.assign(x=d.groupby("site").load.shift(by), mean=d.groupby("site").temp.cummax())

    def sorted_by_site(d, by_site=by_site):
        return by_site(d.sort_values(["site", "time"], ignore_index=True))

    def lazily(d: pl.LazyFrame, by=by):
        return d.sort("site", "time").with_columns(x=pl.col("load").shift(by).over("site")).drop_nulls()

    def selected(d: pl.DataFrame, by=by):
        return d.select("visits", x=pl.col("load").shift(by), lag=pl.col("temp").shift(5)).drop_nulls()

    def bare(d: pl.LazyFrame, by=by):
        return d.select(x=pl.col("load").shift(by), lag=pl.col("temp").shift(5)).drop_nulls()

    for shape, function in {
        "rows dropped": lambda d, f=made: f(d).dropna(),
        "rows dropped and renumbered": lambda d, f=made: f(d).dropna().reset_index(drop=True),
        "only the index is kept": lambda d, f=made: f(d)[["x", "mean"]].dropna(),
        "only counts are kept": lambda d, f=made: f(d)[["visits", "x", "mean"]].dropna().reset_index(drop=True),
        "nothing passes through": lambda d, f=made: f(d)[["x", "mean"]].dropna(ignore_index=True),
        "indexed by time": lambda d, f=made: f(d).set_index("time")[["x", "mean"]].dropna(),
        "newest first": lambda d, f=made: f(d)[::-1].reset_index(drop=True),
        "last rows only": lambda d, f=made: f(d).tail(300),
        "first rows only": lambda d, f=made: f(d).head(300),
        "shuffled": lambda d, f=made: f(d).sample(frac=1),
        "time renamed": lambda d, f=made: f(d)[["time", "x"]].dropna().rename(columns={"time": "ds"}),
        "time floored": lambda d, f=made: f(d).assign(time=_days(d)),
        "time localised": lambda d, f=made: f(d).assign(time=d.time.dt.tz_localize("Asia/Tokyo")),
        "time as text": lambda d, f=made: f(d).assign(time=d.time.dt.strftime("%d/%m %H")).dropna(),
        "a dict": lambda d, by=by: {"x": d.load.shift(by).to_numpy()},
        "a series": lambda d, by=by: d.load.shift(by).rename("x"),
        "input edited": _in_place(by),
    }.items():
        case(f"{word}, {shape}", function, found)
    case(f"{word}, an array", lambda d, f=made: f(d)[["mean", "x"]].to_numpy(), {"1": 2} if found else {})
    case(f"{word}, with gaps dropped", lambda d, f=made: f(d).dropna(), found, holey)
    case(f"{word}, no time declared", lambda d, f=made: f(d).dropna().reset_index(drop=True), found, time=None)
    case(f"{word}, beside a label", labelled, found, label="y")
    case(f"{word}, as X and y", lambda d, f=labelled: (f(d)[["x", "mean"]], f(d).y), found, label="y")
    case(
        f"{word}, a label and no key",
        lambda d, f=labelled: f(d)[["x", "y"]].reset_index(drop=True),
        found,
        holey,
        label="y",
    )
    case(f"polars: {word}, nothing passes through", bare, found)
    case(f"polars: {word}, only counts are kept", selected, found)
    for table in (stacked, interleaved):
        for shape, function in {
            "as given": by_site,
            "sorted": sorted_by_site,
            "sorted, keys left out": lambda d, f=sorted_by_site: f(d)[["x", "mean"]],
            "sorted, time left out": lambda d, f=sorted_by_site: f(d)[["site", "temp", "x"]].dropna(),
            "only the site is kept": lambda d, f=sorted_by_site: f(d)[["site", "x"]].dropna(ignore_index=True),
            "no key is kept": lambda d, f=sorted_by_site: f(d)[["x", "mean"]].dropna(ignore_index=True),
            "indexed by both": lambda d, f=by_site: f(d).set_index(["site", "time"]).dropna(),
            "polars, lazily": lazily,
        }.items():
            case(f"{word}, {table.__name__} sites, {shape}", function, found, table)

case("label undeclared", lambda d: d.assign(y=d.load.shift(-1)).dropna(), {"y": 1})
case("label copied", lambda d: d.assign(y=d.load.shift(-1), x=d.load.shift(-1) / 2).dropna(), {"x": 1}, label="y")
case("label, log return", lambda d: d.assign(y=np.log(d.temp.shift(-1) + 30)).dropna(), label="y")
case("label, text lead", lambda d: d.assign(y=d.load.shift(-9), x=d.sky.shift(-1)).dropna(), {"x": 1}, label="y")
case(
    "label, backfill",
    lambda d: d.assign(y=d.temp.shift(-24), x=d.load.bfill()).drop(columns="load").dropna(),
    {"x": 1},
    one_gap,
    label="y",
)
case(
    "backfill only in rows that are dropped",
    lambda d: pd.DataFrame({"x": d.load.diff().bfill(), "lag": d.load.shift(24)}).dropna(ignore_index=True),
)
case(
    "target: unshifted mean, and no key",
    lambda d: pd.DataFrame({"x": d.load.rolling(3).mean(), "lag": d.load.shift(5)}).dropna(ignore_index=True),
    {"x": 0},
    target="load",
)
case("refuses short tables", _needs_rows(lambda mean: mean))
case("refuses short tables, backfills", _needs_rows(lambda mean: mean.bfill()), {"load": 23})

# Several series.
for table in (stacked, interleaved):
    for name, feature, ahead in (
        ("mean over sites", lambda d: d.groupby("time").load.transform("mean"), None),
        ("rank among sites", lambda d: d.groupby("time").load.rank(), None),
        ("site's number", lambda d: d.groupby("site").ngroup(), None),
        ("fixed attribute", lambda d: d.groupby("site").area.transform("max"), None),
        ("trailing mean", lambda d: d.groupby("site").load.rolling(5).mean().droplevel(0), None),
        ("site's mean", lambda d: d.groupby("site").load.transform("mean"), ANY),
        ("life left", lambda d: d.groupby("site").cumcount(ascending=False), ANY),
        ("warm-up backfilled", lambda d: d.groupby("site").load.transform(lambda s: s.shift(3).bfill()), 3),
    ):
        column(f"{table.__name__} sites, {name}", feature, ahead, table)
column("lag across sites", lambda d: d.load.shift(1), ANY, stacked)

# The target of the row itself.
for name, feature, ahead, table, horizon in (
    ("unshifted mean", lambda d: d.load.rolling(3).mean(), 0, hourly, 1),
    ("difference", lambda d: d.load.diff(), 0, hourly, 1),
    ("above a level", lambda d: d.load > 100, 0, hourly, 1),
    ("first lag filled from the row", lambda d: d.load.shift(1).bfill(), ANY, hourly, 1),
    ("lag after a gap filled from the row", lambda d: d.load.shift(1, fill_value=0).fillna(d.load), 0, one_gap, 1),
    ("lag inside the horizon", lambda d: d.load.shift(23), 0, hourly, 24),
    ("lag inside a site's horizon", lambda d: d.groupby("site").load.shift(2), 0, interleaved, 3),
    ("rescaled copy", lambda d: np.sqrt(d.homes + d.firms), 0, hourly, 1),
    ("parts inside the horizon", lambda d: (d.homes + d.firms).shift(1), 0, hourly, 6),
    ("shifted mean", lambda d: d.load.shift(1).rolling(3).mean(), None, holey, 1),
    ("lag at the horizon", lambda d: d.load.shift(24), None, outage, 24),
    ("lag by the clock", lambda d: (d.time - pd.Timedelta("24h")).map(d.set_index("time").load), None, outage, 24),
    ("lag at a site's horizon", lambda d: d.groupby("site").load.shift(3), None, stacked, 3),
    ("parts, shifted", lambda d: (d.homes + d.firms).shift(1), None, hourly, 1),
    ("one part", lambda d: d.homes, None, hourly, 1),
):
    column(f"target: {name}", feature, ahead, table, target="load", horizon=horizon)
case("target: its parts", lambda d: d.assign(lag=d.load.shift(1)), {"homes": 0, "firms": 0}, target="load")

load = pl.col("load")
in_polars("lag", load.shift(1).rolling_mean(24))
in_polars("exponential mean", load.ewm_mean(span=12), None, holey)
in_polars("forward fill", load.fill_null(strategy="forward"), None, holey)
in_polars("trailing deviation", load.cast(pl.Float32).rolling_std(24))
in_polars("category", pl.col("sky").cast(pl.Categorical).shift(1), None, storm)
in_polars("struct", pl.struct("sky", load.shift(1)))
in_polars("per site", load.cum_sum().over("site"), None, interleaved)
in_polars("holiday tomorrow", pl.col("holiday").shift(-24), known_future="holiday")
in_polars("lead", load.shift(-3), 3)
in_polars("centred mean", load.rolling_mean(5, center=True), 2)
in_polars("backfill at one gap", load.fill_null(strategy="backward"), 1, one_gap)
in_polars("interpolation", load.interpolate(), 5, long_gap)
in_polars("same-day mean", load.mean().over(pl.col("time").dt.date()), 23)
in_polars("z-score per site", ((load - load.mean()) / load.std()).over("site"), ANY, stacked)
in_polars("next text", pl.col("sky").shift(-1), 1)
