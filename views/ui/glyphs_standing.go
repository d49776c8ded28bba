package ui

// The glyphs of automatic charges.
const (
	Cycle  Glyph = "M4 11a8 8 0 0 1 14.5-3.5M19 3v5h-5M20 13a8 8 0 0 1-14.5 3.5M5 21v-5h5"
	Layers Glyph = "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5"
	Shield Glyph = "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4"
	Pen    Glyph = "M4 20l1-5L16 4l4 4L9 19zM13 21h8"
	Lock   Glyph = "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4"
)
