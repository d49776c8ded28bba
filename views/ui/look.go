package ui

import (
	"context"
	"strconv"
	"time"

	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/views/msg"
)

// Tone is what a colour means.
type Tone string

// The tones.
const (
	Good Tone = "good"
	// Busy is in progress, which includes an outcome that is not known yet.
	Busy Tone = "busy"
	// Warn needs a person.
	Warn  Tone = "warn"
	Bad   Tone = "bad"
	Quiet Tone = "quiet"
)

// Tones lists every Tone.
var Tones = []Tone{Good, Busy, Warn, Bad, Quiet}

// Glyph is the icon that goes with the tone, so that colour never stands alone.
func (t Tone) Glyph() Glyph {
	return map[Tone]Glyph{Good: Check, Busy: Clock, Warn: Alert, Bad: Cross, Quiet: Dash}[t]
}

// Glyph is an icon: the path of a stroke on a 24 by 24 grid.
type Glyph string

const ring = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0"

// The glyphs.
const (
	Check    Glyph = "M5 12.5l4.5 4.5L19 7.5"
	Clock    Glyph = ring + "M12 7v5l3 2"
	Alert    Glyph = "M12 3.5L2.5 20h19zM12 10v4M12 17v.01"
	Cross    Glyph = "M6 6l12 12M18 6L6 18"
	Dash     Glyph = ring + "M8 12h8"
	Inbox    Glyph = "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5"
	Receipt  Glyph = "M5 3h14v18l-3.5-2-3.5 2-3.5-2L5 21zM9 8h6M9 12h6"
	Exchange Glyph = "M4 8h16l-4-4M20 16H4l4 4"
	Bell     Glyph = "M6 10a6 6 0 0 1 12 0v4l2 3H4l2-3zM10 21h4"
	Send     Glyph = "M21 3L3 10l7 4 4 7zM10 14l5-5"
	Search   Glyph = "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5"
	Copy     Glyph = "M9 9h11v11H9zM5 15H4V4h11v1"
	Person   Glyph = "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M4 21a8 6 0 0 1 16 0"
	Coin     Glyph = "M7 4l5 7 5-7M12 11v9M7 11h10M7 15.5h10"
	Plus     Glyph = "M12 5v14M5 12h14"
	People   Glyph = "M5.5 8a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M2 20a7 5.5 0 0 1 14 0M16 4.6a3.5 3.5 0 0 1 0 6.8M18.5 15.2c2.2 1 3.5 2.7 3.5 4.8"
	Journal  Glyph = "M6 3h14v18H6zM3 8h5M3 16h5M12 8h4M12 12h4"
	Return   Glyph = "M9 4L4 9l5 5M4 9h10a5.5 5.5 0 0 1 0 11h-4"
	Calendar Glyph = "M4 5h16v16H4zM4 10h16M8 3v4M16 3v4"
	Unequal  Glyph = "M5 9h14M5 15h14M15.5 4l-7 16"
	Paper    Glyph = "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6"
	Download Glyph = "M12 4v11M7 10l5 5 5-5M4 20h16"
	Bars     Glyph = "M5 20v-7M12 20V4M19 20V9"
	Tag      Glyph = "M3 3h9l9 9-9 9-9-9zM8 8v.01"
	Spark    Glyph = "M12 3l2.5 6.5L21 12l-6.5 2.5L12 21l-2.5-6.5L3 12l6.5-2.5z"
	Grid     Glyph = "M4 4h16v16H4zM4 10h16M4 15h16M10 4v16"
	Sliders  Glyph = "M4 7h9M17 7h3M4 17h3M11 17h9M13 7a2 2 0 1 0 4 0a2 2 0 1 0-4 0M7 17a2 2 0 1 0 4 0a2 2 0 1 0-4 0"
	Cycle    Glyph = "M4 11a8 8 0 0 1 14.5-3.5M19 3v5h-5M20 13a8 8 0 0 1-14.5 3.5M5 21v-5h5"
	Layers   Glyph = "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5"
	Shield   Glyph = "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4"
	Pen      Glyph = "M4 20l1-5L16 4l4 4L9 19zM13 21h8"
	Lock     Glyph = "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4"
)

// Glyphs lists every Glyph.
var Glyphs = []Glyph{
	Check, Clock, Alert, Cross, Dash, Inbox, Receipt, Exchange, Bell, Send, Search, Copy, Person, Coin, Plus, Return, People, Journal,
	Calendar, Unequal, Paper, Download, Sliders, Bars, Tag, Spark, Grid, Cycle, Layers, Shield, Pen, Lock,
}

// Stamp writes a moment in the business zone: 2027-01-04 14:05:09.
func Stamp(moment time.Time) string { return moment.In(clock.Business).Format(time.DateTime) }

// Age writes how long something has been waiting.
func Age(ctx context.Context, age time.Duration) string {
	const day = 24 * time.Hour
	in := func(id msg.ID, unit time.Duration) string {
		return msg.Fill(ctx, id, msg.Args{"Count": strconv.Itoa(int(age / unit))})
	}
	switch {
	case age < time.Minute:
		return msg.T(ctx, "age.now")
	case age < time.Hour:
		return in("age.minutes", time.Minute)
	case age < 2*day:
		return in("age.hours", time.Hour)
	}
	return in("age.days", day)
}

// Elapsed writes how long a call took.
func Elapsed(took time.Duration) string {
	if took < time.Second {
		return strconv.FormatInt(took.Milliseconds(), 10) + " ms"
	}
	return strconv.FormatFloat(took.Seconds(), 'f', 1, 64) + " s"
}

// CountText writes a number of tasks, which stops at desk.MaxCount.
func CountText(count int) string {
	if count >= desk.MaxCount {
		return strconv.Itoa(desk.MaxCount-1) + "+"
	}
	return strconv.Itoa(count)
}
