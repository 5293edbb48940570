package credscan

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"

	"tideway.dev/tideway/spoke/manifest"
)

// The samples are put together here, so that no scanner takes this file for a leak.
var (
	githubToken = "ghp" + "_R4nd0mT0k3nV4lu3F0rT3st1ngPurp0s3sX9"
	privateKey  = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEowIBAAKCAQEAx7Lq\nb9Zk3Q==\n-----END RSA PRIVATE" + " KEY-----\n"
)

func parse(t *testing.T, text string) manifest.Fields {
	t.Helper()
	object, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	return object
}

func secretsIn(object manifest.Fields) (secrets []string) {
	for _, finding := range Find(object) {
		secrets = append(secrets, finding.Secrets()...)
	}
	return secrets
}

func TestFindsACredentialInAField(t *testing.T) {
	for text, pointer := range map[string]string{
		`env: [{name: MODE, value: fast}, {name: DB_PASSWORD, value: hunter2}]`:                   "/env/1/value",
		`env: [{name: PGPASSWORD, value: "123456"}]`:                                              "/env/0/value",
		`env: [{name: DB_PASSWORD_PROD, value: "Xk29!abcd"}]`:                                     "/env/0/value",
		`env: [{name: DB_PW, value: "pa$(w0rd"}]`:                                                 "/env/0/value",
		`env: [{name: RABBITMQ_ERLANG_COOKIE, value: swordfish}]`:                                 "/env/0/value",
		`env: [{name: DB_PASSWORD_PROD, value: Summer}]`:                                          "/env/0/value",
		`password: "${DB_PASSWORD:swordfish}"`:                                                    "/password",
		`values: {existingSecret: "", secretKey: swordfish}`:                                      "/values/secretKey",
		`values: {passwords: {admin: swordfish}}`:                                                 "/values/passwords/admin",
		`env: [{name: WEBHOOK_SECRET, value: swordfish}]`:                                         "/env/0/value",
		`env: [{name: AWS_SECRET_ACCESS_KEY, value: /Jal4XUtnF3MI7K7MDENGb9xRfiCYzq81k}]`:         "/env/0/value",
		`parameters: [{name: auth.apiToken, value: my-secret-token}]`:                             "/parameters/0/value",
		`headers: [{name: Authorization, value: Bearer abc}]`:                                     "/headers/0/value",
		`values: {grafana: {adminPassword: prom-operator}}`:                                       "/values/grafana/adminPassword",
		`values: {oidc: {clientSecret: shop-login}}`:                                              "/values/oidc/clientSecret",
		`values: {datadogAPIKey: abcdef}`:                                                         "/values/datadogAPIKey",
		`values: {password: {value: 12345678}}`:                                                   "/values/password/value",
		`values: {apiKeys: [first]}`:                                                              "/values/apiKeys/0",
		`values: {secret: 9f8e7d6c5b4a}`:                                                          "/values/secret",
		`values: {key: a1b2c3d4e5f6a7b8c9d0}`:                                                     "/values/key",
		`values: {anything: ` + githubToken + `}`:                                                 "/values/anything",
		`args: [--verbose, --db-password, hunter2]`:                                               "/args/2",
		`env: [{name: NEO4J_AUTH, value: neo4j/swordfish}]`:                                       "/env/0/value",
		`exec: {command: [mysqladmin, ping, -uroot, -phunter2]}`:                                  "/exec/command/3",
		`{command: [/usr/bin/redis-cli], args: [-h, cache, -a, hunter2, ping]}`:                   "/args/3",
		`args: [curl, -u, "admin:Xk9fT2mQ7v", "http://api"]`:                                      "/args/2",
		`data: {.pgpass: "db:6432:*:app:hunter2"}`:                                                "/data/.pgpass",
		`values: {secrets: {db: Xk9fT2mQ7v, name: web-Xk9fT2mQ7v, tls: web-tls}}`:                 "/values/secrets/db",
		`values: {secret: {create: true, data: {db: swordfish}}}`:                                 "/values/secret/data/db",
		`values: {secrets: {app: {stringData: {db: swordfish, other: "${OTHER}"}}}}`:              "/values/secrets/app/stringData/db",
		`values: {secretName: minio, secretKey: Xk9fT2mQ7v}`:                                      "/values/secretKey",
		`binaryData: {server.p12: MIIKcQ==}`:                                                      "/binaryData/server.p12",
		`manifests: [{kind: Secret, data: {a: Yg==}}]`:                                            "/manifests/0/data/a",
		`{apiVersion: oauth.openshift.io/v1, kind: OAuthClient, secret: plain-words}`:             "/secret",
		`{apiVersion: oauth.openshift.io/v1, kind: OAuthClient, additionalSecrets: [b]}`:          "/additionalSecrets/0",
		`{apiVersion: route.openshift.io/v1, kind: Route, spec: {tls: {key: k, certificate: c}}}`: "/spec/tls/key",
	} {
		findings := Find(parse(t, text))
		if assert.Len(t, findings, 1, text) {
			assert.Equal(t, pointer, findings[0].Pointer, text)
		}
	}
}

func TestLeavesReferencesAndHarmlessValuesAlone(t *testing.T) {
	for _, text := range []string{
		`env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]`,
		`env: [{name: TOKEN_TTL, value: "3600"}, {name: MAX_TOKEN, value: "4096"}, {name: PASSWORD_MIN_LENGTH, value: "12"}]`,
		`env: [{name: PASSWORD, value: "${DB_PASSWORD}"}, {name: TOKEN, value: $(OTHER)}, {name: API_KEY, value: $KEY}]`,
		`env: [{name: PASSWORD_FILE, value: /run/pw}, {name: TOKEN, value: /var/run/token}, {name: TLS_SECRET, value: web}]`,
		`env: [{name: URL, value: "postgres://app:$(PASSWORD)@db/app"}, {name: TOKEN_URL, value: "https://example.com/token"}]`,
		`values: {existingSecret: db-auth, tlsSecret: web-tls-5c8f7d9b6k, password: "", token: false, httpTokens: required}`,
		`values: {password: "{{ .Values.pw }}", token: "vault:secret/data/a#b", apiKey: "<path:kv/a#b>", clientSecret: $oidc.secret}`,
		`values: {existingSecretKey: password, passwordSecretKey: key-password, secretKeys: {adminPasswordKey: postgres-password}, publicKey: a1b2c3d4e5f6a7b8c9d0}`,
		`data: [{secretKey: password, remoteRef: {key: prod/db}}]`,
		`metadata: {labels: {token: abc}, annotations: {checksum/secret: 9f8e7d6c5b4a9f8e7d6c5b4a, a.io/auth-secret: basic-auth}}`,
		`args: [--token-file=/etc/token, --secret=shop/web-tls, --password, --verbose]`,
		`tolerations: [{key: node-role.kubernetes.io/control-plane, value: "true"}]`,
		`image: "docker://nginx:1.27@sha256:0123456789abcdef"`,
		`url: "http://proxy:8080/users?mail=a@example.com"`,
		`url: "ssh://git@example.com/org/repo"`,
		`{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, spec: {encryptedData: {password: AgBy3i4OJSWK}}}`,
		`password: "ENC[AES256_GCM,data:abc,type:str]"`,
		`password: (withheld)`,
		`{command: [mysql, -p$(PASSWORD), --port, "3306"], args: [-p, shop]}`,
		`command: [redis-cli, -a, $(PASSWORD), -p, "6379", ping]`,
		`command: [mkdir, -pv, /data]`,
		`secret: {data: {db: {key: prod/db, property: user}}}`,
		`secret: {data: [{key: db, property: user}]}`,
		`{a: {name: db, secretKey: password}, privateKey: tls.key, password: "?*", token: "${env:TOKEN}"}`,
	} {
		assert.Empty(t, Find(parse(t, text)), text)
	}
}

func TestFindsACredentialWithinAText(t *testing.T) {
	for _, text := range []string{
		"postgres://app:hunter2@db:5432/app",
		"redis://:hunter2@cache",
		"https://hub.example.com/tideway-authors/east.eu/hunter2",
		`{"service": {"path": "/tideway-authors/east/hunter2"}}`,
		"a=https://x.example.com:8443/,b=amqp://app:hunter2@mq",
		"app:hunter2@tcp(db:3306)/app",
		"jdbc:mysql://db/app?user=a&password=hunter2&ssl=true",
		"Server=db;User Id=sa;Password=hunter2;Encrypt=true",
		"--db-password=hunter2",
		"run --token hunter2 --verbose",
		"db:\n  host: db\n  password: hunter2 # rotate\n",
		"db:\r\n  password: 'hunter2'\r\n",
		`{"db": {"password": "hunter2", "port": 1}}`,
		`{"config": "{\"token\":\"hunter2\"}"}`,
		"spring.datasource.password=hunter2\nport=1\n",
		"export API_TOKEN=hunter2\n",
		"port 6379\nrequirepass hunter2\n",
		"<server><password>hunter2</password></server>",
		"env:\n- name: DB_PASSWORD\n  value: hunter2\n",
		"PGPASSWORD=hunter2 pg_dump db > /backup/$(date +%F).sql",
		"mysqldump --password=hunter2 -h ${HOST} db",
		"-Ddb.password=hunter2 -Dpod=$(POD_NAME)",
		"Password=hunter2;Server=$(HOST)",
		"password: hunter2 # from ${SOURCE}\n",
		"[OUTPUT]\n    Splunk_Token hunter2\n",
		"CREATE USER app WITH PASSWORD 'hunter2';",
		"CREATE USER app IDENTIFIED BY 'hunter2';",
		"define('DB_PASSWORD', 'hunter2');",
		"<name>db.password</name>\n<value>hunter2</value>",
		"mysql -u root -phunter2 shop",
		"redis-cli -h cache -a hunter2 ping",
		"mariadb-admin ping -uroot -phunter2",
		"machine git.example.com\n  login ci\n  password hunter2\n",
		"echo 'machine git.example.com login ci password hunter2' > ~/.netrc",
		"echo 'db:5432:*:app:hunter2' > ~/.pgpass",
		"echo '*:*:*:app:hunter2' > ~/.pgpass",
		"password: # for production\n  hunter2\n",
		"passwords:\n- $OTHER # one\n- hunter2 # two\n",
		"passwords:\r  admin: hunter2\rhost: db\r",
		"- name: DB_PASSWORD\n  value:\n    hunter2\n- name: MODE\n",
		"args:\n- --password\n- hunter2\n- --token\n- --verbose\n",
		`args: ["--password", "hunter2", "--token", "--verbose"]`,
		"postgres://app:hunter2@$(HOST):5432/db?user=me@corp",
		"a=b\npassword=hunter2,host=${HOST}\n",
		"mysql -h my-db -u root -phunter2",
		"mysqldump shop \\\n  -u root \\\n  -phunter2",
		"echo ${PGHOST}:5432:app:app:hunter2 > ~/.pgpass",
		"password:\n  - hunter2\n",
		"API_KEYS:\n  - hunter2\n",
		"listen stats\n  stats auth admin:hunter2\n",
		"userlist team\n  user ada insecure-password hunter2\n",
		"db:\n  password:\n    hunter2\n  host:\n    db\n",
		"api_keys:\r\n- 'hunter2'\r\n- ${OTHER}\r\nhosts:\r\n- db\r\n",
		"jdbc:oracle:thin:scott/hunter2@db:1521/shop",
		"datasources:\n- name: a\n  secureJsonData:\n    httpHeaderValue1: hunter2\n    other: $FROM_ENV\n  url: x\n",
		"\ufeffhost: db\rpassword: hunter2\rport: 1\r",
		"größe: İ\npassword = \"hunter2\"\n",
	} {
		assert.Equal(t, []string{"hunter2"}, slices.Compact(secretsIn(manifest.Fields{"config": text})), text)
	}
	assert.Equal(t, []string{"Xk9fT2mQ7v"}, secretsIn(manifest.Fields{"config": "requirepass Xk9fT2mQ7v"}))
	assert.Equal(t, []string{"p@ss/w0rd"}, secretsIn(manifest.Fields{"config": "mysql://root:p@ss/w0rd@db/app"}))
	assert.Len(t, Find(manifest.Fields{"config": "key-data: " + base64.StdEncoding.EncodeToString([]byte(privateKey))}), 1)
	assert.Len(t, Find(manifest.Fields{"config": `{"auths": {"r": {"auth": "dXNlcjpwYXNz"}}}`}), 1)
}

func TestLeavesScriptsAndProseAlone(t *testing.T) {
	for _, text := range []string{
		"TOKEN=$(cat /var/run/token)\ncurl -H \"Authorization: Bearer $TOKEN\" http://api\n",
		"password = os.environ['PW']\ntoken = args.token\nif password == '':\n",
		"echo \"Password: \"\n: \"${DB_PASSWORD:?missing}\"\n",
		"#  ><password>  Add this password to the list.\n#  <<password>  Remove it.\n",
		`password=":$(encode "$1")"`,
		"cannot read the token: file not found",
		"password missing",
		"parser.add_argument('--password', help='for the database')\nrun(['vault', '--token', token])\n",
		`["pg_dump", "--no-password", "shop"]`,
		"find /var/lib/mysql -type f -name '*.pid' -print",
		"password: # set through the Secret\nhost: db\n",
		"authorization:\n  - Node\n  - RBAC\ntoken:\n  - read\n",
		"stats auth admin:\"$STATS_PASSWORD\"\nuser ada insecure-password \"$PW\"\n",
		"TOKEN=$token_v1_x\nPASS=$@\n",
		"2001:5432:10:20:30::/96 arn:aws:iam::*:role/shop 2001:db8:5432:10:20:30::1",
		"prompts = [\n  \"Password: \",\n  \"User: \",\n]\n",
		"chown mysql /data && mkdir -pv /data/shop",
		"<match>\n  password \"#{ENV['ES_PASSWORD']}\"\n</match>",
		`curl -d '{"token": "'$KUBE_TOKEN'"}' http://api`,
		"out=$(createuser --password $USER_PASSWORD) || exit",
		"wget --header \"Authorization: Basic `echo -n $USER | base64`\" http://api",
		"if not password:\n    return\nif token:\n    break\n",
		"password:\n  valueFrom:\n    env: PW\ntoken:\nnext\n",
		"The machine needs a login and password to start.",
		"location / {\n  proxy_pass $backend:80$request_uri;\n  fastcgi_pass php;\n}\n",
		"bearer_token_file: /var/run/token\npassword:\n  secretName: db\n",
		"grep -e '-----BEGIN PRIVATE" + " KEY-----' key.pem",
		"-----BEGIN CERTIFICATE-----\nMIIEowIBAAKCAQEAx7Lq\n-----END CERTIFICATE-----\n",
	} {
		assert.Empty(t, secretsIn(manifest.Fields{"script": text}), text)
	}
}

func TestMaskKeepsTheOtherLinesOfAText(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:hunter2@db/app":                                             "(withheld)",
		"host: db\npassword: hunter2 and more\nport: 1\n":                           "host: db\npassword: (withheld)\nport: 1\n",
		"a: 1\nurl: x://u:one@h?token=two\nb: " + githubToken:                       "a: 1\nurl: (withheld)\nb: (withheld)",
		"db:\n  password: |\n    one\n    two\n  port: 1\n":                         "db:\n  password: |\n(withheld)\n  port: 1\n",
		"- name: DB_PASSWORD\n  value: >-\n    one\n- name: MODE\n":                 "- name: DB_PASSWORD\n  value: >-\n(withheld)\n- name: MODE\n",
		"password = \"\"\"\none\n\"\"\"\nport = 1\n":                                "password = (withheld)\n\"\"\"\nport = 1\n",
		"password: | # prod\n  one\nport: 1\n":                                      "password: | # prod\n(withheld)\nport: 1\n",
		"password: \"one\n  two\"\nport: 1\n":                                       "password: (withheld)\nport: 1\n",
		"password: Summer(2024)\nport: 1\n":                                         "password: (withheld)\nport: 1\n",
		"db = { api_key = \"one\", private_key = \"\"\"\ntwo\n\"\"\" }\nport = 1\n": "db = (withheld)\n\"\"\" }\nport = 1\n",
		"before\n" + privateKey + "after\n":                                         "before\n(withheld)\nafter\n",
	} {
		object := manifest.Fields{"config": text}
		for _, finding := range Find(object) {
			finding.Mask(object, Withheld)
		}
		assert.Equal(t, want, object["config"])
		assert.Empty(t, Find(object), "a masked text has no credential left")
	}
}

func TestEachLineBelowIsReportedOnce(t *testing.T) {
	text := strings.Repeat("password:\r", 100) + "\n" + strings.Repeat(" hunter2\n", 100)
	assert.Len(t, secretsIn(manifest.Fields{"config": text}), 100)
}

func TestEveryAbbreviationNamesAPassword(t *testing.T) {
	for _, prefix := range []string{"", "db", "admin", "root", "user", "bind", "store", "key", "smtp", "require"} {
		for _, abbreviation := range []string{"pass", "pw", "pwd"} {
			assert.Equal(t, passwordName, classOf(prefix+abbreviation), prefix+abbreviation)
		}
	}
}

func TestWordsOf(t *testing.T) {
	for name, want := range map[string]string{
		"datadogAPIKey": "datadog api key", "DB_PASSWORD2": "db password2", "--s3.accessKey": "s3 access key", "2faToken": "fa token", "ключ": "",
	} {
		assert.Equal(t, want, strings.Join(wordsOf(name), " "))
	}
}

func TestEveryVendorRuleCompiles(t *testing.T) {
	rules := vendorRules()
	require.Greater(t, len(rules), 200)
	for _, rule := range rules {
		_, err := regexp.Compile(rule.Regex)
		require.NoError(t, err, rule.ID)
		require.NotEmpty(t, rule.Keywords, rule.ID)
		found, _ := rule.find("nothing", span{0, 7})
		require.Empty(t, found, rule.ID)
	}
}

func FuzzMaskRemovesWhatWasFound(f *testing.F) {
	f.Add("a: 1\npassword: |\n  one\ntoken='two' x://u:p@h\n" + privateKey)
	f.Fuzz(func(t *testing.T, text string) {
		object := manifest.Fields{"config": text}
		for _, finding := range Find(object) {
			require.NotEmpty(t, finding.Secrets())
			finding.Mask(object, Withheld)
			require.Contains(t, object["config"], Withheld)
		}
	})
}

func BenchmarkFindInAConfigurationFile(b *testing.B) {
	text := strings.Repeat("- job_name: kubernetes-pods\n  bearer_token_file: /var/run/token\n  url: https://api.example.com/keys\n", 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Find(manifest.Fields{"config": text})
	}
}

func BenchmarkFindInObjectsWithoutCredentials(b *testing.B) {
	var settings strings.Builder
	for line := range 32 {
		fmt.Fprintf(&settings, "setting-%02d = %s\n", line, rand.String(18))
	}
	deployment, err := manifest.Parse([]byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, labels: {app: web}},
  spec: {replicas: 3, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {
    containers: [{name: server, image: "example.com/web:1.2.3", args: ["--listen=:8080", --config=/etc/server/settings],
      env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}, {name: TOKEN_TTL, value: "3600"}],
      ports: [{name: http, containerPort: 8080}], resources: {requests: {cpu: 100m, memory: 128Mi}},
      volumeMounts: [{name: tls, mountPath: /etc/server}]}],
    volumes: [{name: tls, secret: {secretName: web-tls}}]}}}}`))
	require.NoError(b, err)
	configMap := manifest.Fields{"apiVersion": "v1", "kind": "ConfigMap", "data": manifest.Fields{"settings": settings.String()}}
	for name, object := range map[string]manifest.Fields{"Deployment": deployment, "ConfigMap": configMap} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Find(object)
			}
		})
	}
}
