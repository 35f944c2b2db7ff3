package graph

import (
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"squadwatch/server/api/auth"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// An accessRule defines which tokens may select a field. The token's store.Scope then filters runs and items.
type accessRule struct {
	level auth.Access
	// allowsRoleTokens permits tokens that are restricted to one role.
	allowsRoleTokens bool
}

var (
	anyTokenRule = accessRule{level: auth.Read, allowsRoleTokens: true}
	readRule     = accessRule{level: auth.Read}
	reportRule   = accessRule{level: auth.Report}
	operateRule  = accessRule{level: auth.Operate}
	adminRule    = accessRule{level: auth.Admin}
)

// accessRules maps the schema coordinate of every selectable field to its rule. An unlisted field is denied to all tokens.
var accessRules = indexByCoordinate([]fieldGrant{
	{"Query", anyTokenRule, "run runs viewer"},
	{"Query", readRule, "session sessions squads server"},
	{"Query", adminRule, "tokens"},
	{"Mutation", reportRule, "openRun appendEvents finishRun createSession"},
	{"Mutation", operateRule, "startRun cancelRun rerun stopMember steerMember decideApproval killTask sendMessage deleteRun deleteSession"},
	{"Mutation", adminRule, "createToken revokeToken"},
	{"Subscription", anyTokenRule, "processItems runEvents runChanges memberChanges"},

	{"Run", anyTokenRule, "id title status createdAt startedAt updatedAt endedAt items item events"},
	{"Run", readRule, "kind project sessionId path task squad scripted rerunOf error limit output lastSeq summary usage " +
		"members steps phases tasks approvals citations snapshot files diff changes"},
	{"Member", anyTokenRule, "id role name status activity startedAt lastOutputAt endedAt run"},
	{"Member", readRule, "responsibilities source model error toolCalls usage totalUsage parent"},
	{"Activity", anyTokenRule, "category tool argument"},
	{"ProcessItem", anyTokenRule, "key role stepId category status title text tool firstSeq lastSeq startedAt updatedAt endedAt member run"},
	{"ToolCall", anyTokenRule, "name status input output inputBytes outputBytes wholeInput wholeOutput durationMs exitCode"},
	{"RunEvent", anyTokenRule, "seq type payload"},
	{"ProcessBatch", anyTokenRule, "cursor changes"},
	{"ProcessChange", anyTokenRule, "delta replace item"},
	{"RunBatch", anyTokenRule, "cursor runs deletedRunIds"},
	{"MemberBatch", anyTokenRule, "cursor members deletedRunIds"},
	{"Viewer", anyTokenRule, "name access project role"},
	{"PageInfo", anyTokenRule, "hasNextPage endCursor"},
	{"RunConnection", anyTokenRule, "nodes pageInfo"},
	{"ItemConnection", anyTokenRule, "nodes pageInfo"},

	{"RunSummary", readRule, "members toolCalls thoughts pendingApprovals"},
	{"Usage", readRule, "inputTokens cachedTokens outputTokens costUsd"},
	{"Step", readRule, "id index title memberId needs status error summary file startedAt endedAt"},
	{"Phase", readRule, "key name role memberId stepId stepIndex message at"},
	{"Citation", readRule, "source page title openedBy"},
	{"Task", readRule, "id command status exitCode signal owner startedAt endedAt output"},
	{"TaskOutput", readRule, "text truncated nextOffset totalBytes modelReadBytes"},
	{"Approval", readRule, "id member tool input why status reason decidedBy requestedAt decidedAt"},
	{"Session", readRule, "id project path title createdAt updatedAt runs files"},
	{"SessionConnection", readRule, "nodes pageInfo"},
	{"File", readRule, "path size url"},
	{"ChangedFile", readRule, "path previousPath addedLines removedLines binary diff"},
	{"ChangedFileConnection", readRule, "nodes pageInfo fileCount addedLines removedLines"},
	{"FileConnection", readRule, "nodes pageInfo"},
	{"Squad", readRule, "name description roles tools"},
	{"Server", readRule, "version model scripted webSearch sandbox"},

	{"Appended", reportRule, "lastSeq"},
	{"Token", adminRule, "id name access project role createdAt expiresAt"},
	{"TokenConnection", adminRule, "nodes pageInfo"},
	{"CreatedToken", adminRule, "id secret pairingPath"},
})

// A fieldGrant assigns rule to the space-separated fieldNames of the type typeName.
type fieldGrant struct {
	typeName   string
	rule       accessRule
	fieldNames string
}

func indexByCoordinate(grants []fieldGrant) map[string]accessRule {
	rules := map[string]accessRule{}
	for _, grant := range grants {
		for name := range strings.FieldsSeq(grant.fieldNames) {
			rules[grant.typeName+"."+name] = grant.rule
		}
	}
	return rules
}

func isIntrospection(field *ast.Field) bool {
	return strings.HasPrefix(field.Name, "__") || strings.HasPrefix(field.ObjectDefinition.Name, "__")
}

// checkAccess returns a Forbidden error if principal may not select a field in set, at any depth.
func checkAccess(principal *auth.Principal, set ast.SelectionSet) (err error) {
	visitFields(set, func(coordinate string, field *ast.Field) {
		rule, hasRule := accessRules[coordinate]
		switch {
		case err != nil || isIntrospection(field):
		case !hasRule:
			err = apperror.New(errorcode.Forbidden, "%s has no access rule, so no token may select it", coordinate)
		case !principal.HasAccess(rule.level):
			err = apperror.New(errorcode.Forbidden, "%s needs a token with %s access", coordinate, rule.level)
		case principal.Role != "" && !rule.allowsRoleTokens:
			err = apperror.New(errorcode.Forbidden, "a token that is confined to a role cannot select %s", coordinate)
		default:
			err = checkAccess(principal, field.SelectionSet)
		}
	})
	return err
}
