"""For `mitmdump -s`, which loads this file outside its package."""

from importlib import import_module

addons = [import_module("toolshake.cli.intercept_addon").Addon()]
