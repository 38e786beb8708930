"""Users' own fields, `attr.NAME`: extra keys of the records, and tables that are joined on."""
