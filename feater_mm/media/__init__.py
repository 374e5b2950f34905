"""Reading pictures, video files and webcams."""
