"""What all charts and widgets share: style, the base map, video, pickers and HTML."""
