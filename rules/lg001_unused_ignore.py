"""An ignore comment that silences nothing.

Such a comment outlives its reason, and then hides the next leak written on its line. A comment names one or more
rules in brackets, and stands at the end of a line of the call or alone on the line above.

Bad:

```python
import keras

layer = keras.layers.LSTM(32)  # leakguard: ignore[LG101] reviewed
```

Good:

```python
import keras

layer = keras.layers.LSTM(32)
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.program import Program
from leakguard.lint.rule import Hit, Rule

RULE = Rule(
    "LG001", "unused-ignore", "warning", "remove it, or write `# leakguard: ignore[CODE] the reason`", scope="any"
)


def check(program: Program) -> Iterator[Hit]:
    """Comments are not part of a program: `leakguard.lint.review` reports these once all other rules have run."""
    return iter(())
