package feed

// A catch-up page is sent once it has maxPageEntries entries or maxPageBytes of text.
const (
	maxPageEntries = 200
	maxPageBytes   = 256 << 10
)

// A pageWriter sends a catch-up in pages. Every page but the last has the start
// cursor, so a subscriber that disconnects between pages loses no change.
type pageWriter struct {
	send                  SendFunc
	page                  *Update
	entryCount, byteCount int
}

func newPageWriter(send SendFunc, startCursor string) *pageWriter {
	return &pageWriter{send: send, page: &Update{Cursor: startCursor}}
}

func (p *pageWriter) addEntry(entry RunUpdate, textBytes int) error {
	if p.entryCount >= maxPageEntries || p.byteCount >= maxPageBytes {
		fullPage := p.page
		*p = *newPageWriter(p.send, fullPage.Cursor)
		if err := p.send(fullPage); err != nil {
			return err
		}
	}
	p.page.Runs = append(p.page.Runs, entry)
	p.entryCount, p.byteCount = p.entryCount+1, p.byteCount+textBytes
	return nil
}

func (p *pageWriter) sendLastPage(cursor string, isInitial bool) error {
	p.page.Cursor, p.page.IsInitial = cursor, isInitial
	return p.send(p.page)
}
