"""The report's charts, as Plotly's JSON. None uses WebGL, which some viewers lack."""
