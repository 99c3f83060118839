"""The lint rules, one file each. Installed as `leakguard_rules`."""
