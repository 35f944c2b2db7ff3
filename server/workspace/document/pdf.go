package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/text/unicode/norm"
)

const (
	maxPages          = 5000
	pdfTimeout        = 2 * time.Minute
	maxPDFMemoryBytes = 512 << 20
	maxPDFInstances   = 2
)

// getPDFRuntimeConfig configures the WebAssembly runtime for PDFium, with a memory limit.
var getPDFRuntimeConfig = sync.OnceValue(func() wazero.RuntimeConfig {
	const wasmPageBytes = 64 << 10
	return wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(maxPDFMemoryBytes / wasmPageBytes).
		WithCloseOnContextDone(true).
		WithCompilationCache(newCompilationCache())
})

// newCompilationCache returns a cache for compiled PDFium, which takes seconds to compile. It is on disk if possible.
func newCompilationCache() wazero.CompilationCache {
	if dir, err := os.UserCacheDir(); err == nil {
		if cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(dir, "squadwatch")); err == nil {
			return cache
		}
	}
	return wazero.NewCompilationCache()
}

var getPDFPool = sync.OnceValues(func() (pdfium.Pool, error) {
	return webassembly.Init(webassembly.Config{
		Context:  experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)),
		MaxTotal: maxPDFInstances, RuntimeConfig: getPDFRuntimeConfig(), FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
	})
})

// pdfSemaphore limits concurrent conversions. Waiting for it can be cancelled, unlike waiting inside the pool.
var pdfSemaphore = make(chan struct{}, maxPDFInstances)

func readPDF(ctx context.Context, data []byte) (*Document, error) {
	select {
	case pdfSemaphore <- struct{}{}:
		defer func() { <-pdfSemaphore }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	pool, err := getPDFPool()
	if err != nil {
		return nil, fmt.Errorf("cannot be read, because the PDF reader did not start: %w", err)
	}
	reader, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot be read, because the PDF reader did not start: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, pdfTimeout)
	defer cancel()
	stopKill := context.AfterFunc(ctx, func() { _ = reader.Kill() }) // An instance is used once, so errors from Kill and Close do not affect the result.
	pages, err := extractPageTexts(reader, data)
	if !stopKill() {
		return nil, fmt.Errorf("took more than %v to read; split it", pdfTimeout)
	}
	_ = reader.Close()
	if err != nil {
		return nil, err
	}
	return newPDFDocument(pages)
}

func extractPageTexts(reader pdfium.Pdfium, data []byte) ([]string, error) {
	opened, err := reader.OpenDocument(&requests.OpenDocument{File: &data})
	if errors.Is(err, pdfiumerrors.ErrPassword) || errors.Is(err, pdfiumerrors.ErrSecurity) {
		return nil, errEncrypted
	}
	if err != nil {
		return nil, errMalformedPDF
	}
	count, err := reader.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil || count.PageCount == 0 {
		return nil, errMalformedPDF
	}
	if count.PageCount > maxPages {
		return nil, newPageLimitError(count.PageCount)
	}
	form, err := reader.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: opened.Document})
	if err != nil {
		return nil, errMalformedPDF
	}
	pages, size := make([]string, count.PageCount), 0
	for i := range pages {
		if form.FormType != enums.FPDF_FORMTYPE_NONE {
			err = flattenFormFields(reader, opened.Document, i)
		}
		if err == nil {
			pages[i], err = extractPageText(reader, requests.Page{ByIndex: &requests.PageByIndex{Document: opened.Document, Index: i}})
		}
		if err != nil {
			return nil, fmt.Errorf("is broken at page %d, or needs more than %d MB to read it", i+1, maxPDFMemoryBytes>>20)
		}
		if size += len(pages[i]); size > maxTextBytes {
			return nil, errTooMuchText
		}
	}
	return pages, nil
}

// flattenFormFields merges the form values of the page at index into its content. It takes effect when the page is next
// loaded.
func flattenFormFields(reader pdfium.Pdfium, document references.FPDF_DOCUMENT, index int) error {
	loaded, err := reader.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: document, Index: index})
	if err != nil {
		return err
	}
	_, err = reader.FPDFPage_Flatten(&requests.FPDFPage_Flatten{Page: requests.Page{ByReference: &loaded.Page}})
	if err == nil {
		_, err = reader.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page})
	}
	return err
}

// extractPageText reads the text with one PDFium call; the library's GetPageText makes one per character.
func extractPageText(reader pdfium.Pdfium, page requests.Page) (string, error) {
	loaded, err := reader.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: page})
	if err != nil {
		return "", err
	}
	chars, err := reader.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: loaded.TextPage})
	if err != nil {
		return "", err
	}
	textResponse, err := reader.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: loaded.TextPage, Count: chars.Count})
	if err != nil {
		return "", err
	}
	_, err = reader.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage})
	return strings.Map(normalizePDFRune, textResponse.Text), err
}

// normalizePDFRune drops PDFium's control characters, and maps CJK radicals to the equivalent ideographs. Some fonts
// report the radical, which a search for the ideograph would not match.
func normalizePDFRune(r rune) rune {
	switch {
	case r == '\uFFFE' || r < ' ' && r != '\n' && r != '\t':
		return -1
	case unicode.Is(unicode.Radical, r):
		return []rune(norm.NFKC.String(string(r)))[0]
	default:
		return r
	}
}

var (
	errEncrypted    = errors.New("is encrypted; attach a copy without a password")
	errMalformedPDF = errors.New("is broken, or is not a PDF")
)

func newPDFDocument(pages []string) (*Document, error) {
	blankCount := 0
	for i, page := range pages {
		if strings.TrimSpace(page) == "" {
			pages[i] = "(This page has no text. It is blank or scanned.)"
			blankCount++
		}
	}
	if blankCount == len(pages) {
		return nil, errors.New("has no text, so it is probably scanned; attach a copy that has been through OCR")
	}
	doc := newPagedDocument(pages)
	doc.IsHardWrapped = true
	if blankCount > 0 {
		doc.Note = fmt.Sprintf("%d of its %d pages have no text: they are blank or scanned.", blankCount, len(pages))
	}
	return doc, nil
}
