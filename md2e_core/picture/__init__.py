"""Pictures: decoding, rectifying, resizing, finding what shows no scene, and previews."""
