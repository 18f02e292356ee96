"""The data catalog, plans and their versions, links, settings and tokens: what every face edits."""
