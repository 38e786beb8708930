"""The routes under `/api`, a module for each subject. `web/application.py` lists them."""
