"""Turn what earlier releases stored into today's formats, as it is read.

Each module takes plain JSON or bytes of any released version and returns the newest. No other code
knows of an older format, and coord writes only the newest.
"""
