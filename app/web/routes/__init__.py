"""The routes under `/api`, a module for each subject. `web/routers.py` lists them."""
