"""What every part uses: errors, safe writes, wording and statistics."""
