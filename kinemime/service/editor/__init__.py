"""What the page's Score task asks for. `edit_requests` are its edits, and `editor_scene` is what it shows."""
