"""The report: one offline HTML file, made from the summary and the points."""
