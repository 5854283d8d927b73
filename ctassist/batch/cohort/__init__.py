"""Reads what a batch is given: tables of cases as people save them, clicks and references."""
