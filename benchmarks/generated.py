"""Generated programs: does `check`, which only reads them, agree with what running them shows?

    python benchmarks/generated.py [PROGRAMS] [FIRST_SEED]

Table programs are judged by `features`, networks by `audit`, and splits by changing the test rows. `check` agrees if it
gives the same verdict or is undecided. The tests run a few seeds of this.
"""

import random
import runpy
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import leakguard

STEPS = [
    "{x}.shift({lag})", "{x}.shift(periods={lag})", "{x}.shift(-{k})", "{x}.diff({k})", "{x}.diff(-{k})",
    "{x}.rolling({w}).mean()", "{x}.rolling(window={w}, center=True).mean()", "{x}.rolling({w}, closed='left').max()",
    "{x}.ewm(span={w}).mean()", "{x}.expanding().mean()", "{x}.cumsum()", "({x} * 2 + 1)", "np.tanh({x} / 500)",
    "{x}.pct_change(-{k})", "{x}[::-1].rolling({w}).mean()[::-1]", "{x}.abs()", "{x}.shift({lag}).fillna(0)",
    "pd.Series(np.append({x}.to_numpy()[{k}:], np.zeros({k})))",
    "pd.Series(np.concatenate([np.zeros({k}), {x}.to_numpy()[:-{k}]]))",
    "pd.Series(signal.lfilter([0.5, 0.5], [1], {x}.fillna(0)))",
    "pd.Series(ndimage.uniform_filter1d({x}.fillna(0), {w}))",
]  # fmt: skip
TABLE_SPELLINGS = [
    "def build({t}):\n    {t}['{c}'] = {chain}\n    return {t}",
    "def build({t}):\n    return {t}.assign({c}=lambda {t}: {chain})",
    "def {f}({t}):\n    return {chain}\n\ndef build({t}):\n    {t}['{c}'] = {f}({t})\n    return {t}",
    "def build({t}):\n    {v} = {t}['load']\n    for {f} in [{lambdas}]:\n        {v} = {f}({v})\n"
    "    {t}['{c}'] = {v}\n    return {t}",
    "def build({t}):\n    {t}['{c}'] = {t}['load']{pipes}\n    return {t}",
    "def build({t}):\n    {t}['{c}'] = {t}['load']\n{stores}    return {t}",
    "class {F}:\n    def __init__(self, {t}):\n        self.{v} = {t}\n\n    def {f}(self):\n        {t} = self.{v}\n"
    "        self.{v}['{c}'] = {chain}\n        return self.{v}\n\ndef build({t}):\n    return {F}({t}).{f}()",
    "def build({t}):\n    {v} = {{{f}: {chain} for {f} in ['{c}']}}\n    {t}['{c}'] = {v}['{c}']\n    return {t}",
    "def build({t}):\n    return pd.concat([{t}, {chain}.rename('{c}')], axis=1)",
]
TABLE = """import numpy as np
import pandas as pd
from scipy import ndimage, signal
from sklearn.linear_model import Ridge

{build}

if __name__ == "__main__":
    {v} = build(pd.read_csv("a.csv"))
    Ridge().fit({v}[["{c}", "temp"]], {v}["load"].shift(-40))
"""
LATER = "torch.ones({h}.size(1), {h}.size(1), dtype=torch.bool).triu(1)"
SCORES = "({h} @ {h}.transpose(1, 2) / 8)"
LAYERS = [
    ("nn.LSTM(8, 8, batch_first=True)", "{m}({h})[0]"),
    ("nn.GRU(8, 4, batch_first=True, bidirectional=True)", "{m}({h})[0]"),
    ("nn.GRU(8, 8)", "{m}({h}.transpose(0, 1))[0].transpose(0, 1)"),
    ("nn.LSTM(8, 4, 1, True, False, 0, True)", "{m}({h}.permute(1, 0, 2))[0].permute(1, 0, 2)"),
    ("nn.GRU(8, 8, batch_first=True)", "{m}({h}.flip(1))[0].flip(1)"),
    ("nn.Linear(8, 8)", "torch.tanh({m}({h}))"),
    ("nn.Linear(8, 8)", "{h} + {m}({h}).softmax(-1)"),
    ("nn.Linear(8, 8)", "{h} * {m}({h}).softmax(1) * 9"),
    ("nn.LayerNorm(8)", "{m}({h})"),
    ("nn.Identity()", "{h} - {h}.mean(dim=1, keepdim=True)"),
    ("nn.Identity()", "{h} - {h}.mean(dim=2, keepdim=True) / 2"),
    ("nn.GroupNorm(2, 8)", "{m}({h}.transpose(1, 2)).transpose(1, 2)"),
    ("nn.Conv1d(8, 8, 3, padding=1)", "{m}({h}.transpose(1, 2)).transpose(1, 2)"),
    ("nn.Conv1d(8, 8, 3, padding=2)", "{m}({h}.permute(0, 2, 1))[:, :, :-2].permute(0, 2, 1)"),
    ("nn.Conv1d(8, 8, 3, dilation=2)", "{m}(nn.functional.pad({h}.transpose(1, 2), (4, 0))).transpose(1, 2)"),
    ("nn.Conv1d(8, 8, 3)", "{m}(nn.functional.pad({h}.transpose(1, 2), (1, 1))).transpose(1, 2)"),
    ("nn.MultiheadAttention(8, 2, batch_first=True)", "{h} + {m}({h}, {h}, {h})[0]"),
    ("nn.MultiheadAttention(8, 2, batch_first=True)", "{h} + {m}({h}, {h}, {h}, attn_mask=" + LATER + ")[0]"),
    ("nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)", "{m}({h}, " + LATER + ")"),
    ("nn.MultiheadAttention(8, 2, batch_first=True)", "{m}({h}, {h}, {h} + 1, attn_mask=" + LATER + ".float())[0]"),
    ("nn.Identity()", "{h} + nn.functional.scaled_dot_product_attention({h}, {h}, {h}, is_causal=True)"),
    ("nn.Identity()", "{h} + " + SCORES + ".softmax(-1) @ {h}"),
    ("nn.Identity()", "{h} + torch.softmax(" + SCORES + ".masked_fill(" + LATER + ", -1e9), -1) @ {h}"),
]
NETWORK = """import torch
from torch import nn

{blocks}
class {F}(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(2, 8), nn.Linear(8, 2)
{made}
    def forward(self, {v}):
        {v} = self.first({v})
{applied}        return self.last({v})

build = {F}
if __name__ == "__main__":
    {t} = torch.load("a.pt")
    nn.functional.mse_loss(build()({t}[:, :-1]), {t}[:, 1:]).backward()
"""
BLOCK = """class {name}(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = {layer}

    def forward(self, h):
        return {call}

"""
SCALINGS = [
    "StandardScaler().fit({fit}).transform({x})", "MinMaxScaler().fit({fit}).transform({x})",
    "(({x} - {fit}.mean(axis=0)) / {fit}.std(axis=0))", "({x} / np.max({fit}, axis=0))", "np.log({x})",
    "({x} - np.median({fit}, axis=0))",
]  # fmt: skip
CUTS = [
    "{x}[:240], {x}[240:]", "{x}[: int(len({x}) * 0.8)], {x}[int(len({x}) * 0.8) :]", "{x}[:-60], {x}[-60:]",
    "train_test_split({x}, test_size=60, shuffle=False)", "np.split({x}, [240])",
]  # fmt: skip
SHUFFLED = "train_test_split({x}, test_size=60, random_state=0)"
SPLIT = """\"\"\"A forecast.\"\"\"
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

def build({t}):
{body}

if __name__ == "__main__":
    {v}, {f} = build(np.load("a.npy"))
    print(Ridge().fit({v}[:, 1:], {v}[:, 0]).score({f}[:, 1:], {f}[:, 0]))
"""


def names(draw):
    return {key: key[0] + "".join(draw.choices("qzjkw", k=4)) for key in ("t", "v", "f", "F", "c")}


def table_program(draw):
    sizes = [{"k": draw.randint(1, 3), "lag": draw.randint(1, 6), "w": draw.choice((3, 5, 7))} for _ in range(3)]
    steps = [draw.choice(STEPS).format(x="{x}", **size) for size in sizes[: draw.randint(1, 3)]]
    called = names(draw)
    chain, column = "{t}['load']".format(**called), "{t}['{c}']".format(**called)
    for step in steps:
        chain = step.format(x=chain)
    lambdas = [f"lambda s: {step.format(x='s')}" for step in steps]
    pipes = "".join(f".pipe({each})" for each in lambdas)
    stores = "".join(f"    {column} = {step.format(x=column)}\n" for step in steps)
    spelling = draw.choice(TABLE_SPELLINGS)
    build = spelling.format(chain=chain, lambdas=", ".join(lambdas), pipes=pipes, stores=stores, **called)
    return TABLE.format(build=build, **called)


def table_leaks(build):
    noise = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"load": 100 + noise[0].cumsum(), "temp": noise[1]})

    def padded(rows):  # a lag and then a lead reads no later value, but needs later rows to exist
        return build(rows.reindex(range(len(rows) + 30)))[: len(rows)]

    return leakguard.audit_features(padded, table, file_order=True).verdict == "leak"


def network_program(draw):
    called, layers = names(draw), draw.choices(LAYERS, k=draw.randint(1, 2))
    spelling, h = draw.choice(("attributes", "Sequential", "ModuleList")), called["v"]
    if spelling == "attributes":
        made = "".join(f"        self.m{n} = {layer}\n" for n, (layer, _) in enumerate(layers))
        applied = "".join(f"        {h} = {call.format(m=f'self.m{n}', h=h)}\n" for n, (_, call) in enumerate(layers))
        return NETWORK.format(blocks="", made=made, applied=applied, **called)
    blocks = [
        BLOCK.format(name=f"B{n}", layer=layer, call=call.format(m="self.inner", h="h"))
        for n, (layer, call) in enumerate(layers)
    ]
    built = ", ".join(f"B{n}()" for n in range(len(layers)))
    made, applied = {
        "Sequential": (f"nn.Sequential({built})", f"        {h} = self.m({h})\n"),
        "ModuleList": (f"nn.ModuleList([{built}])", f"        for m in self.m:\n            {h} = m({h})\n"),
    }[spelling]
    return NETWORK.format(blocks="".join(blocks), made=f"        self.m = {made}\n", applied=applied, **called)


def network_leaks(build):
    torch.manual_seed(0)
    windows = np.random.default_rng(0).normal(size=(8, 12, 2)).astype("float32")
    return leakguard.audit(build(), windows, layout="BTF").verdict == "leak"


def split_program(draw):
    called, scaling = names(draw), draw.choice(SCALINGS)
    whole, one, other = called["t"], called["v"], called["f"]
    cut = SHUFFLED if draw.random() < 0.1 else draw.choice(CUTS)
    if draw.random() < 0.4:
        lines = [f"{whole} = {scaling.format(x=whole, fit=whole)}", f"{one}, {other} = {cut.format(x=whole)}"]
        lines += [f"return {one}, {other}"]
    else:
        fit = draw.choice((one, one, whole))
        lines = [f"{one}, {other} = {cut.format(x=whole)}"]
        lines += [f"return {scaling.format(x=one, fit=fit)}, {scaling.format(x=other, fit=fit)}"]
    return SPLIT.format(body="\n".join(f"    {line}" for line in lines), **called)


def split_leaks(build):
    """Whether the training rows change with the last fifth of the table."""
    table = np.random.default_rng(0).uniform(1, 2, size=(300, 3))
    return not np.allclose(build(table)[0], build(np.vstack([table[:240], 5 * table[240:]]))[0])


KINDS = {
    "table": (table_program, table_leaks),
    "network": (network_program, network_leaks),
    "split": (split_program, split_leaks),
}


def compare(kind, seed, folder):
    """The program, whether it leaks when run, and whether `check` says so (None if undecided)."""
    write, leaks = KINDS[kind]
    path = Path(folder, "program.py")
    path.write_text(code := write(random.Random(f"{kind} {seed}")))
    report = leakguard.check(path, no_cache=True, isolated=True)
    return code, leaks(runpy.run_path(str(path))["build"]), {0: False, 1: True, 3: None}[report.exit_code]


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[1:]), *(300, 1000)[len(sys.argv) - 1 :])
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for kind in KINDS:
            for seed in range(first, first + count // len(KINDS)):
                code, leaks, said = compare(kind, seed, folder)
                outcome = (
                    "undecided" if said is None else "agrees" if said == leaks else "missed" if leaks else "false alarm"
                )
                outcomes[kind, "leaks" if leaks else "honest", outcome] += 1
                if outcome in ("missed", "false alarm"):
                    print(f"# {kind} {seed}: {outcome}\n{code}", file=sys.stderr)
    for key, number in sorted(outcomes.items()):
        print(*key, number, sep="\t")
