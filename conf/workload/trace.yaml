# Selected by --trace. Its settings are described in docs/traces.md.
name: trace
columns: {}
keep: {}
drop: {}
feature_columns: {}
