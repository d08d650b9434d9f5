"""Track geometry: load, identify, rebuild, project and find corners."""
