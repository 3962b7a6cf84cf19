"""Schedulers: the rules that stop losing trials early."""
