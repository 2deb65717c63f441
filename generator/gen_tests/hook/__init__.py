"""The start-up hook. This folder goes on a test's PYTHONPATH, so it holds nothing but sitecustomize."""
