package api

import (
	"cmp"
	"time"

	"squadwatch/wasm/ui/components"
)

// A Squad is a squad definition that can be selected for a run.
type Squad struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Roles       []string `json:"roles"`
	Tools       []string `json:"tools"`
}

// SquadsField selects every Squad.
const SquadsField = `squads { name description roles tools }`

// A Session is a conversation, as lists show it.
type Session struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	Project   string    `json:"project"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// SessionFields selects a Session.
const SessionFields = `id title project updatedAt`

// Name returns the title, which a session lacks until its first message.
func (s Session) Name(l components.Lang) string { return cmp.Or(s.Title, l.T("New conversation")) }

func init() { components.AddChinese(map[string]string{"New conversation": "新对话"}) }
