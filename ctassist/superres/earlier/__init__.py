"""What only users' weights from 0.2.0 and 0.3.0 need.

Today's code comes here in two places: `model` asks for `earlier_stage`, and `pipelines` ships graphs for `configs`.
"""
