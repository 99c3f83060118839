from leakguard.cli import script

raise SystemExit(script())
