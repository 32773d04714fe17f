# What Hive 2.3 prints for the table that the script ${table}.hql makes.
query IIRRTTTTTTT
SOURCE ${fixtures}/${table}.hql
----
1 NULL NULL NULL NULL NULL NULL NULL NULL NULL NULL
2 9223372036854775807 1.7976931348623157E308 9999999999.99 (empty) true 9999-12-31 2038-01-19 03:14:08.999999999 ["only"] {"a":null,"c":81} {"x":291,"label":"n"}
3 -9223372036854775808 4.9E-324 -9999999999.99 padded false 1900-01-01 1950-06-15 12:00:00.25 ["日本","é","a"] {"a":93,"b":13} {"x":41,"label":null}
4 0 0.0 0.00 NULL true 1970-01-01 1970-01-01 00:00:00 ["bc","é"] NULL {"x":4,"label":"n"}
5 -129569521513 NULL 5262.23 Bob false 1997-05-03 1979-11-15 21:20:17 ["x y"] {"a":39,"c":3} {"x":216,"label":"süd"}
6 1097381785136 0.9 1834.16 Bob false 2035-02-25 2003-12-21 06:44:43.123456789 ["a"] {"a":59} {"x":254,"label":"süd"}
7 17740 2.0E-5 2089.71 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1980-01-26 1989-02-24 10:51:04 ["x y","日本","a"] {"c":null} {"x":15,"label":"東"}
8 20833 4.8E10 2.60 NULL false 1988-09-23 NULL ["x y","a"] {"b":24,"c":17} {"x":36,"label":"n"}
9 133 0.793 930.31 NULL true 1961-12-05 1990-10-16 09:48:45.123456789 ["日本","bc"] {"a":13,"c":9} {"x":49,"label":"東"}
10 41427 0.553 9.10 NULL false 2009-04-11 2000-11-25 07:35:54.123456789 ["日本"] {"a":null,"b":79} {"x":59,"label":"süd"}
11 113 0.501 9382.42 Пётр false NULL 1975-11-14 10:03:49.123456789 ["bc","bc"] {"a":null,"b":6} {"x":287,"label":"n"}
12 64884 38.125 895.87 Bob true 2015-05-06 2015-11-23 08:43:54.000456 ["bc","日本"] {"a":47,"b":53} {"x":268,"label":"n"}
13 -966277298360 2.5E10 4261.39 a,b true 2011-03-09 1984-12-08 20:55:37 NULL {"a":0,"c":64} {"x":177,"label":null}
14 242022320915 7.0E-5 8.10 (empty) true 2001-05-30 2006-03-05 22:17:55.5 ["é","日本","x y"] {"b":42,"c":70} {"x":29,"label":"東"}
15 53346 0.779 3.30 back\slash true 1983-04-08 NULL NULL {"c":2} {"x":150,"label":"n"}
16 67045 9.4E10 50.00 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx false 1983-03-20 2019-02-02 21:11:31 ["x y"] {"b":null} {"x":291,"label":"東"}
17 35 0.361 NULL Zoë Müller false NULL NULL ["a"] {"b":6,"c":null} {"x":248,"label":"n"}
18 612376148213 NULL 61.00 山田太郎 false 2033-12-11 1981-05-12 18:25:47.123456789 ["日本"] NULL {"x":150,"label":"n"}
19 NULL 4.0E-5 8.20 Alice true 2014-04-23 2014-06-11 01:11:56.123 ["x y","bc"] {"c":25} {"x":32,"label":"n"}
20 6922 83.25 -158.66 José NULL 2007-01-21 1988-01-05 23:51:47.123456789 ["a","a"] {"b":92} {"x":null,"label":"n"}
21 17003 9.2E10 4.90 😀 smile NULL 2033-02-10 2007-04-26 17:35:09 ["é","x y"] {"b":84} {"x":30,"label":"süd"}
22 10245 0.049 46.00 a,b false NULL 1988-01-08 21:40:36.000456 ["a"] {"a":60} {"x":99,"label":"東"}
23 NULL 0.9 30.00 say "hi" true NULL 2028-03-20 05:57:05 ["x y"] {"a":69,"b":92} {"x":175,"label":null}
24 37028 6.6E10 5.60 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1960-11-10 2021-02-03 17:48:03.000456 ["日本","a"] {"b":25} {"x":185,"label":"süd"}
25 461639079936 4.7E10 33.00 (empty) false 2003-08-01 2027-06-16 08:11:49.5 [null,"bc"] {"a":23} NULL
26 28610 -112.875 6.10 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1971-02-08 1991-01-09 13:38:09.000456 ["a","日本"] {"a":57} {"x":269,"label":"süd"}
27 NULL 61.75 8232.74 山田太郎 true 1971-09-06 1998-09-29 21:10:52.123 ["x y"] {"b":52,"c":25} {"x":235,"label":"n"}
28 97 8.2E10 9074.87 (empty) true 2034-05-17 2009-04-26 05:53:15 ["x y"] {"b":-9,"c":96} {"x":38,"label":"süd"}
29 -999098399647 -95.875 92.00 山田太郎 NULL 1972-06-21 1996-04-26 12:45:45.000456 ["a"] {"a":93,"b":83} {"x":133,"label":"東"}
30 741158626144 37.0 NULL say "hi" false 1996-03-06 NULL ["é","x y","a"] {"a":0} {"x":105,"label":"süd"}
31 15448 -49.375 9.50 Bob false 1997-11-19 1996-03-09 23:34:00.5 [null,"a"] {"a":66} {"x":177,"label":"東"}
32 42 4.0E10 78.00 山田太郎 false 2022-09-24 2012-06-26 19:52:11.123 ["a","bc"] {"a":null,"c":17} {"x":84,"label":null}
33 60464 4.0E-5 73.00 NULL false 1962-05-09 1983-06-14 15:11:34.5 ["x y","é","bc"] {"a":41,"b":81} {"x":270,"label":"n"}
34 -399830332019 0.775 65.00 Alice true 2021-12-16 2007-07-12 02:13:21 ["a","a"] {"a":null,"c":30} {"x":80,"label":"東"}
35 874612117449 4.0E-5 3.30 José true 1990-02-25 1988-08-03 06:26:51 ["é","a"] {"a":0,"c":59} {"x":117,"label":"東"}
36 -158 -27.0 7004.18 😀 smile true 2023-08-21 2004-06-27 18:25:49.123 ["é",null,"x y"] {"a":-3,"b":31} {"x":47,"label":"süd"}
37 -565231344279 7.5 97.00 say "hi" NULL 1975-01-19 2033-09-12 18:06:32.123 ["é","日本"] {"a":null} {"x":245,"label":"東"}
38 -764100333394 4.0E-5 4.60 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1964-08-24 2027-10-04 13:48:19.123 ["é"] {"c":null} {"x":257,"label":"東"}
39 -20 25.75 5.00 O'Neil true 1961-04-16 1993-08-06 00:39:21 ["a",null,"a"] {"a":32} {"x":292,"label":"n"}
40 484564570566 9.8E10 3.60 NULL true 1983-12-24 1979-08-05 14:33:12 ["é","a",null] {"c":0} {"x":146,"label":null}
41 -974797423681 0.557 1.40 O'Neil false NULL 2002-01-14 23:42:21 ["é",null,null] {"a":20} {"x":null,"label":"東"}
42 NULL 5.0E-5 6622.68 back\slash false 2012-03-25 1976-01-15 19:39:46.000456 ["x y","x y","x y"] {"b":12,"c":77} NULL
43 187 3.0E-5 82.00 Alice true 1961-05-05 1992-01-06 20:21:39.123 ["bc"] {"a":90} {"x":169,"label":"東"}
44 509558219058 0.526 0.50 Zoë Müller false 2015-10-16 1991-05-14 00:19:31.000456 ["a","é"] {"a":38} {"x":257,"label":"東"}
45 80 0.086 NULL O'Neil true 1964-05-02 NULL ["日本"] {"a":null} {"x":4,"label":"東"}
46 -49 102.125 0.20 back\slash true 1975-11-02 NULL NULL {"a":null,"b":16} {"x":null,"label":"n"}
47 331549136037 7.0E-5 4127.44 Bob false 2007-10-02 2034-05-04 11:39:23 ["日本","é"] {"b":7} {"x":59,"label":"東"}
48 NULL 0.254 39.00 Пётр true 2021-05-30 2017-08-15 10:30:13 ["a"] {"b":55,"c":36} {"x":186,"label":"n"}
49 -62 5.1E10 NULL Bob true 1983-11-29 1986-07-09 20:56:23 ["x y","x y","x y"] {"b":14,"c":36} {"x":136,"label":"n"}
50 -117 -103.875 3117.01 back\slash true 2003-02-04 2032-04-30 19:58:05 ["x y",null] {"b":91,"c":52} {"x":null,"label":"東"}
51 343204256115 8.0E-5 NULL 😀 smile true 2028-11-29 2009-06-26 14:37:02.5 ["é","é","a"] {"b":48} {"x":null,"label":"東"}
52 -181 0.562 6.00 a,b false 1999-08-22 1995-04-20 04:33:48 ["a","x y"] {"a":64,"b":null} {"x":255,"label":"süd"}
53 -66 4.0E-5 9704.90 say "hi" true 1973-11-13 2026-05-09 21:27:38 ["x y","x y"] {"a":null,"b":null} {"x":222,"label":"süd"}
54 -246586295197 9.6E10 NULL say "hi" false 2026-12-07 1974-08-30 00:55:11.000456 ["日本","a"] {"b":55,"c":9} {"x":94,"label":"n"}
55 769241319896 -29.0 9.40 O'Neil false 2003-11-26 1981-06-08 03:14:15.5 ["x y"] {"b":83,"c":62} {"x":243,"label":"東"}
56 42066 3.0E9 7573.97 (empty) NULL 2018-06-07 1994-10-30 06:05:01.123 ["bc","x y","bc"] {"a":2,"b":10} {"x":86,"label":"n"}
57 126 2.0E-5 55.00 (empty) false 1961-11-10 1982-11-07 13:09:59 ["x y","a"] {"a":37} {"x":173,"label":"süd"}
58 27018 3.8E10 2971.97 Пётр false 1972-10-20 2015-02-06 09:23:36 ["日本","x y"] {"a":null} NULL
59 -906205516504 6.0E-5 -8.02 say "hi" true 2035-06-20 2014-04-04 18:08:38.000456 ["a"] NULL {"x":296,"label":"süd"}
60 -135 6.0E-5 7.80 Bob true 2018-09-09 1971-03-31 06:22:41.123 ["a"] {"b":41,"c":76} {"x":239,"label":"süd"}
61 196 5.6E10 6.50 back\slash false 2016-07-18 1972-03-01 05:04:56 ["a","é"] {"a":55,"c":49} {"x":286,"label":"東"}
62 35215 76.0 12.00 back\slash false 2004-09-16 2011-01-31 06:22:48.123456789 NULL {"a":62} {"x":97,"label":"n"}
63 34972 23.0 55.00 😀 smile true 2028-11-18 2034-05-10 00:50:03.000456 ["日本","é"] NULL {"x":29,"label":"süd"}
64 577763091808 1.0E-5 1.60 NULL false 1962-03-07 2029-04-30 17:17:30.5 ["x y","x y"] {"a":13,"c":81} NULL
65 4 1.2E10 7855.83 José false NULL 2015-12-26 05:01:31.000456 ["日本","a"] {"b":-6,"c":83} {"x":195,"label":"n"}
66 -3934008938 NULL 74.00 say "hi" false 2028-12-17 2013-09-17 07:15:04 ["é"] {"b":30} {"x":149,"label":"東"}
67 -729451939421 7.9E10 20.00 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx false 2024-09-20 2005-10-22 20:32:11.123456789 [null,"bc"] {"a":49,"c":5} {"x":104,"label":"süd"}
68 -22 NULL 8482.37 Bob true 1972-03-03 2017-09-07 16:15:09.000456 ["a","日本"] {"a":null} {"x":159,"label":"n"}
69 33939 6.8E10 9051.43 Zoë Müller true 1972-12-26 1998-01-03 22:36:16 NULL {"b":60,"c":-4} {"x":189,"label":null}
70 -103 -82.75 9.00 José true 2032-11-16 1978-05-03 10:12:02.123456789 ["a"] {"b":46,"c":65} {"x":128,"label":"süd"}
71 NULL 99.125 4.40 Пётр false 2007-01-03 2028-06-12 05:24:06 ["日本"] {"b":86} {"x":125,"label":null}
72 38484 8.0E-5 6.20 NULL true 1984-02-10 2007-08-02 10:53:58.5 [null,"é","bc"] {"a":47} {"x":86,"label":null}
73 32 -59.125 5.10 a,b NULL 2034-08-28 1999-07-15 22:00:25 ["x y"] {"b":43} {"x":172,"label":"süd"}
74 -54 0.657 4292.45 Bob true NULL 2002-11-17 00:59:26.123 [null,"a"] {"b":67} {"x":158,"label":"東"}
75 57125 NULL 5667.36 back\slash true 2023-03-15 2012-12-14 19:20:12.123 ["bc","é","bc"] {"a":null,"c":38} {"x":197,"label":"東"}
76 -27 0.777 3.00 a,b false 2021-02-14 1997-02-24 19:13:25.123456789 ["日本","é"] {"a":28,"c":75} {"x":219,"label":"n"}
77 6709 2.0E-5 1585.42 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx false 1991-03-30 2020-12-22 01:54:55 ["x y","日本"] {"b":65,"c":67} {"x":195,"label":"東"}
78 16463 7.8E10 80.00 back\slash false 1982-12-01 1979-02-20 11:49:05.123456789 ["日本"] {"a":null} NULL
79 -599805895156 3.0E-5 45.00 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1966-04-27 NULL ["x y"] {"c":-3} {"x":297,"label":"süd"}
80 16466 65.875 35.00 Zoë Müller true NULL 2019-03-07 09:36:48.123456789 ["bc","é","x y"] {"b":16,"c":20} {"x":172,"label":"n"}
81 -702296975041 2.0E-5 20.00 (empty) false NULL 1988-07-04 05:05:29.5 [null,"a","bc"] {"a":45} NULL
82 44965 9.6E10 28.00 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 2007-08-25 1982-08-22 11:07:51.123 ["日本","日本",null] {"b":76} {"x":204,"label":"東"}
83 40475 1.7E10 42.00 Alice false 1983-09-13 1988-11-27 01:51:48.123456789 ["é"] {"a":null,"c":65} {"x":21,"label":null}
84 -531184617292 NULL -600.98 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx false 2015-05-05 2028-12-25 22:14:52.123456789 [null,"日本","x y"] {"b":-3,"c":33} {"x":99,"label":null}
85 -60369502186 0.64 36.00 José false 1987-05-28 2024-09-10 13:55:27 ["x y","a"] {"a":null,"b":11} {"x":84,"label":"東"}
86 -997625664319 47.0 7300.52 Bob false 2019-08-16 2005-07-02 11:31:13.123 ["bc","x y"] {"c":71} {"x":136,"label":"n"}
87 -639855804706 0.22 27.00 NULL true 1999-03-01 2028-12-02 01:41:40 ["x y","é"] NULL {"x":null,"label":"süd"}
88 560 5.5E10 2.40 😀 smile true 2025-03-16 1993-12-11 04:23:21 ["日本",null,"x y"] {"a":78,"b":null} {"x":253,"label":"n"}
89 4899 NULL 27.00 José true 1984-01-30 1979-11-24 11:44:12 ["x y"] {"a":93,"c":null} {"x":91,"label":"東"}
90 464195204711 0.47 55.00 a,b false 2010-11-20 1974-07-24 15:19:27.123456789 ["x y","日本"] {"a":59,"b":17} {"x":49,"label":"n"}
91 NULL 6.0E9 1.00 Zoë Müller true 2026-04-12 NULL ["日本",null] {"a":57,"b":62} {"x":97,"label":null}
92 -131 4.125 NULL 😀 smile false 1975-02-23 2007-01-28 06:58:24.000456 ["é","x y","x y"] {"b":6} {"x":0,"label":"東"}
93 907004892467 9.1E10 6522.49 a,b true NULL 1985-05-25 15:55:34.123 [null,"日本","bc"] {"c":33} {"x":null,"label":"n"}
94 68877253494 3.0E-5 9453.58 😀 smile true 1999-02-11 1971-09-16 08:32:17 ["bc",null] {"c":73} {"x":62,"label":"東"}
95 -101 27.625 5.80 😀 smile true 2027-10-15 2001-06-25 04:12:24 ["bc","a"] NULL {"x":null,"label":"東"}
96 176 -83.625 4.20 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1991-12-21 1982-03-26 12:34:06 ["bc","日本"] {"a":-1,"c":23} {"x":292,"label":"東"}
97 45565 -36.25 8.50 山田太郎 true 2012-01-15 2015-12-15 15:22:15 ["a","x y","bc"] {"b":94} {"x":187,"label":"東"}
98 NULL 60.25 2974.82 say "hi" false 1974-10-27 1971-01-20 13:34:43 ["a",null,"a"] {"a":3,"b":43} {"x":null,"label":"東"}
99 617887368683 47.125 3373.96 Bob false 1986-07-24 2002-08-26 01:07:30.5 ["x y","日本",null] {"a":95,"b":14} {"x":197,"label":"東"}
100 184744125680 115.25 NULL (empty) false 2007-02-26 1975-08-17 10:15:11.123 ["x y"] {"b":29,"c":-7} {"x":291,"label":"東"}
101 35575 -52.125 87.00 Zoë Müller false 1974-01-31 2031-07-27 18:42:19.123456789 ["日本"] {"a":50} {"x":107,"label":"süd"}
102 39440 -109.25 66.00 Alice false 1987-06-22 1973-02-21 12:16:12 ["bc","é","é"] {"c":-5} NULL
103 55096 84.0 49.00 Пётр false 2008-08-25 1971-07-28 06:35:41 ["日本","a"] {"a":45,"c":35} {"x":null,"label":"süd"}
104 138 -40.375 64.00 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx false 2035-02-01 NULL ["bc","bc"] {"b":92} {"x":254,"label":"süd"}
105 818994851013 4.8E10 1946.06 a,b true 1980-04-07 1990-06-11 04:28:08.123 ["日本","bc","a"] {"a":-9} NULL
106 26242 7.0E-5 NULL 😀 smile true 2020-01-30 NULL ["x y","é",null] {"c":null} {"x":49,"label":"東"}
107 53 0.643 8649.33 back\slash false 1967-03-27 1996-08-21 22:25:46.123456789 ["bc","bc","x y"] {"a":47} {"x":10,"label":"süd"}
108 965053639026 0.98 91.00 Zoë Müller NULL 1963-10-28 1993-07-12 21:08:32.000456 ["日本","x y"] {"a":17,"b":78} {"x":260,"label":"n"}
109 685 0.941 5479.81 back\slash true 1987-05-11 2016-04-26 18:33:17.000456 ["é"] {"b":90,"c":5} {"x":null,"label":"n"}
110 4876 4.5E10 5900.31 NULL false 2004-02-09 2018-12-21 01:43:11.5 ["x y","bc","a"] {"c":5} {"x":284,"label":"東"}
111 132979426915 0.145 64.00 say "hi" true 2021-11-02 1991-01-06 04:58:57.5 ["x y",null,"é"] {"a":8,"c":18} {"x":149,"label":"東"}
112 47911 7.8E10 628.67 Zoë Müller false 1973-04-23 1982-11-23 15:57:01.000456 ["a"] {"b":83,"c":30} {"x":183,"label":"東"}
113 32821 -60.25 9345.33 back\slash true 1980-11-15 1975-10-08 21:56:32.000456 ["é","日本","é"] {"a":97,"b":83} {"x":213,"label":"東"}
114 -565298144422 3.0E-5 24.00 (empty) NULL 1967-03-21 2010-03-01 15:02:37 ["bc","日本"] {"b":6,"c":-5} {"x":295,"label":"東"}
115 653309226724 2.0E-5 5.90 Пётр false 1985-04-02 2015-01-24 06:46:47.123456789 ["x y"] {"b":50,"c":45} {"x":110,"label":"n"}
116 79 6.0E-5 3.50 back\slash true 1968-05-10 2033-03-03 00:26:19.123456789 ["x y",null] {"a":1} {"x":293,"label":"süd"}
117 39347 3.0E-5 13.00 José true 1974-12-08 1973-06-04 16:20:26 NULL {"a":null,"b":21} {"x":194,"label":"n"}
118 89 0.894 6.00 Alice true 2034-05-10 2013-02-13 17:51:25 ["a","bc"] {"b":23,"c":85} {"x":41,"label":"süd"}
119 831104134152 0.048 6338.44 Bob false 1966-10-12 1989-12-29 10:04:23.123456789 ["é","a","日本"] {"a":29,"c":16} {"x":126,"label":"süd"}
120 -301644976800 NULL 2448.33 😀 smile false NULL 1980-10-04 17:44:49 [null,"a","é"] {"c":0} {"x":86,"label":"süd"}
121 863510727094 0.128 29.00 back\slash true 1997-08-29 1972-03-29 09:07:45 NULL {"b":34,"c":16} {"x":40,"label":"n"}
122 -7 -64.5 31.00 back\slash true 2024-03-10 2002-07-27 18:39:07 NULL {"b":23} {"x":288,"label":"süd"}
123 -16 -86.5 7439.61 Zoë Müller false NULL 2019-04-10 18:03:55.5 ["x y","é"] {"b":19} {"x":57,"label":"n"}
124 72 33.375 9974.27 😀 smile false 1960-10-17 2006-08-30 00:48:14.123456789 [null,"日本","日本"] {"b":5} {"x":22,"label":null}
125 46618 0.922 7411.38 O'Neil false 1969-09-30 2023-06-18 23:31:04 ["é","é","日本"] {"a":50,"c":71} {"x":258,"label":"süd"}
126 1861 4.4E10 -757.31 Bob false 2010-09-05 2001-04-08 21:35:25 ["a","bc","é"] {"b":null,"c":4} {"x":103,"label":"東"}
127 51411 -51.25 1.50 O'Neil NULL 1988-12-30 2001-02-12 20:09:16 ["日本"] {"a":9} {"x":218,"label":"n"}
128 30574 -86.125 0.90 山田太郎 false 1965-09-30 2032-10-31 15:20:28.123456789 ["a"] NULL NULL
129 52 0.014 3.40 O'Neil false 1995-08-08 2016-11-22 17:38:02.123 ["bc"] {"a":null,"b":20} {"x":97,"label":null}
130 2736776099 0.206 23.00 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1981-11-04 2016-01-07 15:14:20.123 [null,"x y","bc"] {"b":14,"c":88} {"x":257,"label":"n"}
131 74251194054 2.9E10 94.00 Zoë Müller false 2032-04-27 2005-12-12 04:15:56.000456 ["a","x y"] {"b":45} {"x":43,"label":"n"}
132 49334 0.294 7843.53 Bob true 1997-09-09 2004-07-04 06:08:18.000456 ["日本"] {"a":27,"c":10} {"x":271,"label":"süd"}
133 546755308382 0.96 998.44 José false 1982-06-29 1999-05-11 02:23:14 ["a","日本"] {"c":72} {"x":65,"label":"süd"}
134 -22247641764 1.0E-5 2.50 Alice false 1976-01-11 2005-05-24 14:51:12.000456 ["a","a"] {"a":null} {"x":70,"label":"n"}
135 58792 2.6E10 0.50 José false NULL 2003-10-21 01:06:56.5 ["x y","x y"] {"b":93} {"x":126,"label":"東"}
136 850304202327 0.133 7.50 (empty) true 1990-07-05 1992-01-22 22:49:48 ["x y"] {"b":51} {"x":16,"label":"n"}
137 34 -98.375 85.00 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 1972-06-15 2024-07-29 17:07:05 [null,"bc","x y"] {"a":31} {"x":213,"label":"n"}
138 546772283152 0.779 20.00 Bob true 1974-08-02 2000-08-13 18:48:24.5 [null,"x y","x y"] {"b":23,"c":61} {"x":12,"label":"n"}
139 -10 9.8E10 9102.78 say "hi" NULL 2012-02-27 1990-06-17 18:13:09 ["x y"] {"b":72,"c":16} NULL
140 NULL -15.875 6.60 Пётр true 1996-03-20 2000-06-19 17:24:34.123456789 ["a","é"] {"a":null,"b":68} {"x":69,"label":"n"}
141 -1070426803320 0.08 0.60 NULL true 1988-06-25 1985-05-06 12:45:56.123456789 ["日本"] {"b":-6} {"x":null,"label":"n"}
142 9285 9.0E10 8.20 Bob true 1980-07-25 1987-03-02 18:08:38 ["日本"] {"c":20} {"x":295,"label":"n"}
143 584616459533 120.0 6.40 (empty) true 1983-06-02 2006-05-23 15:09:12 NULL {"a":55} {"x":7,"label":null}
144 6294 8.0E-5 35.00 Bob true 1977-05-16 1986-03-28 20:44:40 ["x y","日本"] {"c":null} {"x":54,"label":"東"}
145 169392463383 7.5E10 625.41 😀 smile false 2018-09-06 2020-09-11 01:29:47.123456789 ["é","x y","bc"] NULL {"x":124,"label":null}
146 -38090129166 73.75 7.30 O'Neil true 2036-01-14 1974-10-05 18:55:38 NULL {"a":80,"b":17} {"x":104,"label":"süd"}
147 104277389787 2.0E-5 4110.69 say "hi" false 2030-02-16 1986-04-04 16:14:54.123 ["bc","a"] {"a":68,"b":92} {"x":251,"label":"n"}
148 -800771531291 NULL 9.50 back\slash true 2020-08-02 2001-10-17 12:52:56 ["x y"] {"a":98} NULL
149 -57 6.4E10 70.00 a,b NULL 1986-12-23 1973-02-18 11:07:03.123 ["a","bc"] NULL {"x":20,"label":"süd"}
150 -154 1.25 9.40 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx false 1980-01-27 1971-07-29 18:56:03.123 ["x y","日本","x y"] {"a":46} {"x":52,"label":"süd"}
151 35036 0.071 2.00 Alice true 2015-06-17 2021-02-04 04:03:54 ["a","x y"] {"b":30,"c":36} {"x":183,"label":"süd"}
152 158 -31.125 66.00 Alice true 1979-06-05 2005-11-04 11:40:32 [null,"é"] {"a":6,"c":0} {"x":88,"label":"süd"}
153 828 0.812 19.00 Bob true 1997-11-26 NULL ["日本",null] {"a":92} {"x":179,"label":"n"}
154 -662022986381 NULL 2543.86 say "hi" false 2016-12-18 2007-07-31 06:06:31 ["a"] {"c":7} {"x":6,"label":"東"}
155 653714009097 4.0E-5 9.60 山田太郎 NULL 2032-11-11 NULL ["x y"] NULL {"x":256,"label":"n"}
156 60251 -115.25 5280.93 (empty) false 2021-05-19 2010-10-19 02:47:14 ["é","日本","日本"] {"b":-2,"c":42} {"x":131,"label":"東"}
157 144 -64.125 6.00 José false 1981-01-05 NULL ["bc","x y"] {"a":33} {"x":15,"label":"東"}
158 59 20.5 4.80 Bob true 1984-01-05 1981-11-12 19:10:32.5 ["a","a"] {"b":86,"c":16} {"x":105,"label":"東"}
159 NULL 69.125 4.00 Bob true 2032-11-11 2012-07-01 09:06:50 ["x y","日本","a"] {"c":4} {"x":11,"label":"東"}
160 923057836675 NULL NULL José false 2014-09-15 1983-02-22 22:24:18 ["bc","x y","a"] {"a":-9,"b":92} {"x":199,"label":"n"}
161 -761933417088 8.2E10 9588.19 say "hi" true 1999-02-04 1986-02-11 19:58:52.5 ["bc","x y"] {"c":64} {"x":143,"label":"東"}
162 -174 0.058 6.00 Bob true 1967-04-19 2000-04-17 22:33:25.123 ["é","x y"] {"b":28,"c":50} {"x":270,"label":"n"}
163 -327847431657 0.145 27.00 Пётр true 1980-10-25 1993-05-04 18:04:40.000456 ["bc"] {"a":70} {"x":-3,"label":"n"}
164 763364017988 7.2E10 3.70 Alice true 1970-04-13 2001-08-20 16:36:35 ["a"] {"a":91,"b":88} {"x":189,"label":"東"}
165 -740311886344 0.887 6365.77 Zoë Müller NULL 2020-06-02 2001-12-19 13:04:29 ["a","a","日本"] {"c":97} {"x":192,"label":"n"}
166 -87 5.0E9 8.10 Alice true NULL 1995-01-21 04:21:21 ["bc","日本","x y"] {"a":6,"c":39} {"x":175,"label":"東"}
167 -704130405314 5.0E-5 1.90 back\slash true 1998-12-28 2032-08-28 01:54:00 NULL {"b":69} {"x":52,"label":"süd"}
168 43427 3.0E-5 9663.47 NULL true 2001-03-03 2012-10-13 08:28:11.123456789 ["bc"] {"a":11,"c":98} {"x":249,"label":"n"}
169 -130 -115.25 0.40 José false 1970-05-05 2026-05-28 14:19:33 ["bc"] {"a":63,"c":84} {"x":null,"label":"東"}
170 -348102809488 6.0E-5 8901.09 Bob true NULL 2025-01-12 01:33:48.123 ["a","é","x y"] {"c":-3} {"x":296,"label":"süd"}
171 -778685434840 3.0E-5 0.30 José true 2013-08-12 2033-03-07 22:07:34.123 ["bc"] {"b":86,"c":48} {"x":null,"label":"süd"}
172 748146993799 -32.25 6482.49 😀 smile false 2023-12-19 2019-12-06 13:27:24 ["a","bc","a"] {"a":null} {"x":70,"label":"süd"}
173 -164 11.625 65.00 Пётр false 2034-11-21 2007-08-24 17:40:01.000456 ["日本"] {"c":null} {"x":25,"label":"東"}
174 724078096011 -54.625 36.00 José NULL 2029-02-26 2020-02-29 00:06:26.000456 ["a","日本","日本"] {"a":28,"c":-4} {"x":92,"label":"東"}
175 681826213928 -86.25 8505.65 Alice false 2033-01-29 1983-10-27 06:20:50.5 ["x y","x y"] {"a":null,"c":84} {"x":166,"label":"東"}
176 136 97.0 2.10 back\slash NULL NULL NULL ["x y"] {"c":81} {"x":185,"label":"東"}
177 21655 2.0E-5 4410.31 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx true 2007-11-08 1975-02-05 18:34:27.123456789 ["é"] {"a":66,"b":36} {"x":252,"label":"東"}
178 152807529977 NULL 39.00 Пётр true 2034-08-01 2031-10-28 06:17:09.123 ["日本","bc","é"] {"a":5,"c":3} {"x":173,"label":"süd"}
179 -709270735599 0.98 9190.40 NULL false 1987-05-05 2021-01-21 08:59:08 ["a"] {"a":96} {"x":218,"label":"süd"}
180 -329916790564 7.8E10 7.30 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx NULL NULL 2000-09-09 21:56:40 ["日本","日本","bc"] {"c":-1} {"x":19,"label":"süd"}
181 1016193000262 -18.125 -90.26 NULL true 1986-10-04 2023-03-18 22:46:25 ["bc","bc","x y"] {"c":93} {"x":null,"label":null}
182 93 0.463 NULL xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx false NULL 2003-04-28 16:25:27 NULL {"c":40} {"x":9,"label":"süd"}
183 36481 0.005 9535.32 say "hi" true 2036-06-11 1977-07-01 02:46:49 ["日本","日本","a"] {"b":50} {"x":244,"label":"süd"}
184 NULL -62.625 1071.78 back\slash false 2006-08-30 2001-05-21 13:28:07.123 ["x y","x y","日本"] {"b":33} NULL
185 3523 3.0E-5 6.40 Zoë Müller false 2017-12-12 2013-09-01 23:02:52 ["x y","a","日本"] {"a":86,"b":83} {"x":47,"label":"東"}
186 64606 3.7E10 7.90 O'Neil true 2021-07-02 2006-06-10 22:25:56.123456789 ["日本","x y","x y"] {"a":-4,"b":null} {"x":82,"label":"n"}
187 28083 0.27 0.80 José true 1968-06-08 1973-04-29 07:57:29.123456789 ["x y"] {"b":24} {"x":240,"label":"n"}
188 30825 0.693 44.00 Пётр true 1977-08-24 NULL ["x y","日本"] {"b":50} {"x":null,"label":null}
189 -200799081311 NULL 2.60 Zoë Müller false 1964-05-20 1984-08-11 09:58:06.123456789 ["bc","bc"] {"a":50,"b":97} {"x":23,"label":"東"}
190 7875 3.0E-5 3.80 Alice NULL 2016-12-16 2023-10-13 02:10:48 ["a",null] {"a":80} {"x":105,"label":"süd"}
191 59295820459 0.887 NULL (empty) false NULL 2003-02-09 10:22:16.123456789 ["bc","x y","bc"] {"c":13} {"x":69,"label":"東"}
192 -152238363478 -80.75 5984.39 Bob false 1975-04-28 NULL ["é","x y"] {"b":16,"c":null} {"x":105,"label":"東"}
193 NULL 7.0E9 NULL Bob false 1969-03-17 1989-10-04 01:49:45 ["bc"] {"a":47,"b":-8} {"x":null,"label":"süd"}
194 -114 6.9E10 9234.11 Bob true 2016-12-20 1976-08-21 08:45:43.5 ["a","x y","bc"] {"b":4} {"x":181,"label":"n"}
195 24747 0.533 8518.56 José false 2008-05-16 1998-03-07 21:53:20.000456 ["日本","bc",null] NULL {"x":172,"label":"東"}
196 NULL 6.0E-5 1.60 (empty) false 1963-02-01 NULL ["x y"] {"a":45,"b":95} {"x":80,"label":"東"}
197 -255378377832 4.0E-5 4780.96 NULL true 2011-05-26 1987-04-21 09:43:05 ["é",null,"é"] {"b":48} {"x":26,"label":"n"}
198 -177871947399 42.875 2.20 José false 1995-09-19 1982-05-25 22:25:48.5 NULL {"c":21} {"x":0,"label":"süd"}
199 -523760082416 0.238 67.00 O'Neil false 2019-02-12 2026-01-17 01:32:04 NULL {"a":null,"c":52} {"x":113,"label":"東"}
200 145 0.247 NULL back\slash false 1991-01-07 1988-06-15 13:28:44 ["é",null] {"b":17,"c":50} {"x":184,"label":"東"}
