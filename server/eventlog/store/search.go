package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"squadwatch/server/eventlog/search"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/fold"
	"squadwatch/shared/searchtext"
)

const (
	searchTimeout = 45 * time.Second
	// searchConcurrency is the number of candidate runs that one search checks at once.
	searchConcurrency = 4
	// blocksPerRead bounds the items that a search holds in memory.
	blocksPerRead = 16
)

var errSearchTimeout = apperror.New(errorcode.Unavailable, "the search did not finish within %s; try again, or add a filter", searchTimeout)

// searchRuns returns the newest runs, up to limit, that satisfy where and contain filter.Search.
func (s *Store) searchRuns(ctx context.Context, scope Scope, filter RunFilter, where db.Conditions, limit int) (matches []*Run, err error) {
	query, err := search.ParseQuery(filter.Search)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errSearchTimeout)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		cancel()
	}()
	if err := s.Projector.projectBacklog(ctx, scope.ProjectFilter(), filter.Project); err != nil {
		return nil, err
	}
	if err := query.AddRunCondition(ctx, s.pool, &where); err != nil {
		return nil, err
	}
	for cursor := ""; len(matches) < limit; {
		pageWhere := where.Clone()
		if err := pageWhere.AddOlderThan("runs.created_at, runs.id", cursor); err != nil {
			return nil, err
		}
		candidates, err := s.readRuns(ctx, pageWhere, limit)
		if err != nil {
			return nil, err
		}
		found, err := s.filterMatchingRuns(ctx, scope, query, candidates)
		if matches = append(matches, found...); err != nil || len(candidates) < limit {
			return matches[:min(len(matches), limit)], err
		}
		last := candidates[len(candidates)-1]
		cursor = pagination.EncodeTimeCursor(last.CreatedAt, last.ID)
	}
	return matches[:limit], nil
}

// filterMatchingRuns returns the candidates that contain query. For a scope with a role, only that role's items count.
func (s *Store) filterMatchingRuns(ctx context.Context, scope Scope, query search.Query, candidates []*Run) ([]*Run, error) {
	matches := make([]*Run, len(candidates))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(searchConcurrency)
	for i, run := range candidates {
		group.Go(func() error {
			if scope.Role == "" && query.Matches(searchtext.ListRunTexts(run.Run)) {
				matches[i] = run
				return nil
			}
			for item, err := range s.findMatchingItems(ctx, query, run.ID) {
				if apperror.HasCode(err, errorcode.NotFound) {
					return nil // The run has just been deleted.
				}
				if err != nil {
					return err
				}
				if scope.AllowsRole(item.Role) {
					matches[i] = run
					break
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(matches, func(run *Run) bool { return run == nil }), err
}

// addSearchCondition restricts the items of where to those of runID that contain text now.
func (s *Store) addSearchCondition(ctx context.Context, where *db.Conditions, runID, text string) error {
	query, err := search.ParseQuery(text)
	if err != nil {
		return err
	}
	lastSeq, err := s.readLastSeq(ctx, runID)
	if err == nil {
		err = s.Projector.projectRun(ctx, runID, lastSeq)
	}
	if err != nil {
		return err
	}
	firstSeqs := []int{}
	for item, err := range s.findMatchingItems(ctx, query, runID) {
		if err != nil {
			return err
		}
		firstSeqs = append(firstSeqs, item.FirstSeq)
	}
	where.Add("items.first_seq = any(?)", firstSeqs)
	return nil
}

// findMatchingItems yields the run's items that contain query as of its projection. It ends after an error.
func (s *Store) findMatchingItems(ctx context.Context, query search.Query, runID string) iter.Seq2[*fold.Item, error] {
	return func(yield func(*fold.Item, error) bool) {
		err := s.visitCandidateItems(ctx, query, runID, func(item *fold.Item) error {
			texts, err := readItemTexts(ctx, s.pool, runID, item)
			if err == nil && query.Matches(texts) && !yield(item, nil) {
				return errStopIteration
			}
			return err
		})
		if err != nil && !errors.Is(err, errStopIteration) {
			yield(nil, err)
		}
	}
}

var errStopIteration = errors.New("the caller ended the iteration")

// visitCandidateItems reads the newest candidate block alone, since one match is often all that the caller needs.
func (s *Store) visitCandidateItems(ctx context.Context, query search.Query, runID string, visit func(*fold.Item) error) error {
	blocks, err := query.ListCandidates(ctx, s.pool, runID)
	if err != nil || len(blocks) == 0 {
		return err
	}
	projection, err := readProjectionStatus(ctx, s.pool, runID)
	if err != nil {
		return err
	}
	for blockCount := 1; len(blocks) > 0; {
		blockCount = min(blockCount, len(blocks))
		firstSeqs := slices.DeleteFunc(slices.Concat(blocks[:blockCount]...), func(document int) bool { return document == search.RunDocument })
		items, err := projection.readItemContents(ctx, s.pool, firstSeqs)
		if err != nil {
			return err
		}
		for _, item := range items {
			if err := visit(item); err != nil {
				return err
			}
		}
		if blocks, blockCount = blocks[blockCount:], blocksPerRead; projection.isPacked {
			blockCount = len(blocks) // Each read of a packed run decodes most of its log.
		}
	}
	return nil
}

// readItemTexts returns the searchable texts of item, with its tool call's texts in full.
func readItemTexts(ctx context.Context, sql db.Querier, runID string, item *fold.Item) (texts []string, err error) {
	if item.Tool != nil {
		if item, err = expandToolTexts(ctx, sql, runID, item); err != nil {
			return nil, err
		}
	}
	return searchtext.ListItemTexts(item), nil
}
