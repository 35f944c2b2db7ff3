package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/safetext"
)

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, list and revoke tokens",
		Example: `  squadwatch token create lobby --access read --role writer
  squadwatch token create ci --access report --project payments --expires 90d
  squadwatch token list`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	asJSON := cmd.PersistentFlags().Bool("json", false, "print lines of JSON")
	cmd.AddCommand(newTokenCreateCommand(asJSON), newTokenListCommand(asJSON), newTokenRevokeCommand(asJSON))
	return cmd
}

// A tokenInfo is the API's representation of a token.
type tokenInfo struct {
	ID        string    `json:"id,omitempty"`
	Name      string    `json:"name"`
	Access    string    `json:"access"`
	Project   string    `json:"project,omitempty"`
	Role      string    `json:"role,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

var accessLevels = []string{"read", "report", "operate", "admin"}

func newTokenCreateCommand(asJSON *bool) *cobra.Command {
	var token tokenInfo
	var expires string
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Make a token, and print its secret this once",
		Example: `  squadwatch token create lobby --access read --role writer`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			token.Name = args[0]
			if token.Access, err = parseEnumFlag("access", token.Access, accessLevels); err != nil {
				return err
			}
			if token.ExpiresAt, err = parseExpiry(expires); err != nil {
				return err
			}
			var data struct {
				CreateToken struct {
					ID          string `json:"id"`
					Secret      string `json:"secret"`
					PairingPath string `json:"pairingPath,omitempty"`
				}
			}
			c := newClient(cmd)
			err = c.Do(cmd.Context(), `mutation($input: CreateTokenInput!) { createToken(input: $input) { id secret pairingPath } }`,
				client.Variables{"input": token}, &data)
			if err != nil {
				return err
			}
			created := data.CreateToken
			if *asJSON {
				safetext.PrintJSON(cmd.OutOrStdout(), created)
				return nil
			}
			cmd.PrintErrf("Made token %s. Its secret is not shown again:\n", created.ID)
			fmt.Fprintln(cmd.OutOrStdout(), created.Secret)
			if created.PairingPath != "" {
				cmd.PrintErrf("To log a screen in with it, open this link there: %s\n", c.BuildURL(created.PairingPath))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&token.Access, "access", "read", "the `LEVEL`: "+strings.Join(accessLevels, ", "))
	flags.StringVar(&token.Project, "project", "", "its `PROJECT`, which is made if it is new (default yours, or \"default\")")
	flags.StringVar(&token.Role, "role", "", "confine a read token to one `ROLE`")
	flags.StringVar(&expires, "expires", "", "a `LIFETIME` such as 12h or 90d (default for ever)")
	return cmd
}

func parseExpiry(lifetime string) (time.Time, error) {
	if lifetime == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.Atoi(strings.TrimSuffix(lifetime, "d")); err == nil && days > 0 && strings.HasSuffix(lifetime, "d") {
		return time.Now().AddDate(0, 0, days), nil
	}
	if duration, err := time.ParseDuration(lifetime); err == nil && duration > 0 {
		return time.Now().Add(duration), nil
	}
	return time.Time{}, errors.New("--expires takes a lifetime such as 30m, 12h or 90d")
}

func newTokenListCommand(asJSON *bool) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens that are not revoked",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, table := newClient(cmd), tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			if !*asJSON {
				fmt.Fprintln(table, "ID\tNAME\tACCESS\tPROJECT\tROLE\tEXPIRES")
			}
			for vars := (client.Variables{}); ; {
				var data struct {
					Tokens struct {
						Nodes    []tokenInfo
						PageInfo struct {
							HasNextPage bool
							EndCursor   string
						}
					}
				}
				err := c.Do(cmd.Context(), `query($after: String) { tokens(first: 500, after: $after) {
					nodes { id name access project role expiresAt } pageInfo { hasNextPage endCursor } } }`, vars, &data)
				if err != nil {
					return err
				}
				for _, token := range data.Tokens.Nodes {
					if *asJSON {
						safetext.PrintJSON(cmd.OutOrStdout(), token)
					} else {
						fmt.Fprintln(table, safetext.Sanitize(token.formatRow()))
					}
				}
				if !data.Tokens.PageInfo.HasNextPage {
					return table.Flush()
				}
				vars["after"] = data.Tokens.PageInfo.EndCursor
			}
		},
	}
}

func (t tokenInfo) formatRow() string {
	expires := "never"
	if !t.ExpiresAt.IsZero() {
		expires = t.ExpiresAt.Local().Format(time.DateTime)
	}
	return strings.Join([]string{t.ID, t.Name, t.Access, t.Project, cmp.Or(t.Role, "-"), expires}, "\t")
}

func newTokenRevokeCommand(asJSON *bool) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "End a token, with its logins and subscriptions",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := newClient(cmd).Do(cmd.Context(), `mutation($id: ID!) { revokeToken(id: $id) }`, client.Variables{"id": args[0]}, nil); err != nil {
				return err
			}
			if *asJSON {
				safetext.PrintJSON(cmd.OutOrStdout(), map[string]string{"id": args[0]})
			} else {
				cmd.PrintErrln("Revoked.")
			}
			return nil
		},
	}
}
